"""How long work says where it is. Silent unless a display is installed, as the command line does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Within the block, `steps` passes its items, description and total through `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def steps(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    """The items, counted off on the display if there is one."""
    display = _display.get()
    return items if display is None else display(items, description, total)


@contextmanager
def step(description: str) -> Iterator[None]:
    """One long piece of work, named on the display while the block runs."""
    for _ in steps(range(1), description, 1):
        yield
