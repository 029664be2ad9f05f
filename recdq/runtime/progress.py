"""Progress reports: silent in a library call, bars when a front end asks for them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

Part = TypeVar("Part")
_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw the steps that run inside on standard error."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # or results would be drawn over
        disable=not console.is_terminal,
    ) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """One bar. Call what it yields, from any thread, as each of `total` parts ends."""
    bars = _bars.get()
    if bars is None:
        yield lambda: None
        return
    task = bars.add_task(description, total=total)
    try:
        yield lambda: bars.advance(task)
    finally:
        bars.remove_task(task)


def each(parts: Sequence[Part], description: str) -> Iterator[Part]:
    """A step with one part for each element."""
    with step(description, len(parts)) as advance:
        for part in parts:
            yield part
            advance()
