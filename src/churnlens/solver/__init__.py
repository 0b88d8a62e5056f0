"""Arrays only: the blocked sweep, Newton's method, Firth's fit and penalties."""

from churnlens.solver.design import Design, Sweeper
from churnlens.solver.firth_fit import firth
from churnlens.solver.layout import Dummies, Piece
from churnlens.solver.likelihood import Fit, maximum_likelihood

__all__ = ["Design", "Dummies", "Fit", "Piece", "Sweeper", "firth", "maximum_likelihood"]
