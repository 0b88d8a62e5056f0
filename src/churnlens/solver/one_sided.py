"""The commonest separation, found without iterating: a level or a flag whose rows all have one outcome."""

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.solver.design import Sweeper


def one_sided_directions(rows: Sweeper, free: Bools) -> Floats:
    """One line for each: a direction that moves some rows towards their own outcome and no row away from it."""
    layout = rows.layout
    helped, hurt = (layout.from_cells @ part for part in rows.sides)
    signs = _sign(helped, hurt) * free
    signs[0] = 0
    columns = np.flatnonzero(signs)
    lines = np.zeros((len(columns), layout.columns))
    lines[np.arange(len(columns)), columns] = signs[columns]
    baselines = []
    for start, width in zip(layout.starts, layout.widths, strict=False):
        span = slice(start, start + (width or 0))
        if width and free[span].all() and (sign := _sign(helped[0] - helped[span].sum(), hurt[0] - hurt[span].sum())):
            line = np.zeros(layout.columns)
            line[0], line[span] = sign, -sign
            baselines.append(line)
    return np.vstack([lines, *baselines])


def _sign(helped: Floats, hurt: Floats) -> Floats:
    return ((helped > 0) & (hurt == 0)) * 1.0 - ((hurt > 0) & (helped == 0))
