"""Tables and progress for people at a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

_LINE_EVERY = 10  # seconds between progress lines where there is no terminal

Update = Callable[[float, str], None]  # how much is done, and what is happening
Item = TypeVar("Item")


def printable(value: object) -> str:
    """Names come from telemetry, so no escape code in them may take effect."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in str(value))


def _plain(value: object) -> Text:
    return Text(printable(value))  # a Text, unlike a str, is not read for markup


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(
        title=_plain(title), title_justify="left", title_style="bold", box=box.SIMPLE_HEAD
    )
    table.show_header = any(header)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    Console(width=None if sys.stdout.isatty() else 140).print(table)


@contextmanager
def show_progress(total: float | None) -> Iterator[Update]:
    """A bar on a terminal; elsewhere a line now and then. Both go to standard error."""
    if sys.stderr.isatty():
        text = progress.TextColumn("{task.description}", markup=False)
        columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
        with progress.Progress(*columns, text, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=total)
            yield lambda done, note: bar.update(task, completed=done, description=note)
        return
    shown = time.monotonic()

    def update(done: float, note: str) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _LINE_EVERY:
            shown = time.monotonic()
            print(f"{done / total:4.0%} {note}" if total else note, file=sys.stderr, flush=True)

    yield update


def counted(items: Iterable[Item], verb: str, total: int | None = None) -> Iterator[Item]:
    """The same items, with progress shown as they are taken."""
    with show_progress(total) as update:
        for count, item in enumerate(items):
            if count % 256 == 0:
                update(count, f"{count:,} {verb}")
            yield item
