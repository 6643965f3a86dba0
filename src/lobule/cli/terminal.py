"""What the commands show while they run, and how they stop."""

import io
import signal
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar

import rich.progress
import typer
from rich.console import Console

from lobule.labels import Status
from lobule.progress import Progress

if TYPE_CHECKING:
    from lobule.store.formats import SlideRecord

R = TypeVar("R", bound="SlideRecord")
INTERRUPTED = 130


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each unfinished task on a terminal; in a log, a line as each task starts."""
    console = Console(stderr=True, markup=False, highlight=False)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    running: dict[str, rich.progress.TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in running:
            running[task] = bars.add_task(task)
            if not console.is_terminal and done < total:
                console.print(f"{task}...")
        bars.update(running[task], completed=done, total=total)
        if done >= total:
            bars.remove_task(running.pop(task))

    with bars:
        yield report


@contextmanager
def resumable_run() -> Iterator[Progress]:
    """Progress bars, for a run that a time limit or a closed terminal ends as Ctrl-C does."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [n for n in numbers if signal.getsignal(n) == signal.SIG_DFL]  # not under nohup
    for number in heeded:
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that it cannot show must not stop the run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with progress_bars() as progress:
            yield progress
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command to resume.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)


def plain_line(text: str) -> str:
    """No name of a file or cell of a table may break the line or colour it."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def print_results(
    records: Generator[R, None, None], describe: Callable[[R], str]
) -> "Counter[Status]":
    """Print a line for each slide as it finishes, and return the count of each status."""
    statuses: Counter[Status] = Counter()
    with closing(records):
        for record in records:
            statuses[record.status] += 1
            line = plain_line(describe(record))
            # Under progress bars, sys.stdout prints above them: on the terminal, even if piped.
            stdout = getattr(sys.stdout, "rich_proxied_file", sys.stdout)
            print(line, file=sys.stdout if stdout.isatty() else stdout, flush=True)
    return statuses
