"""Progress bars for the commands."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from lobule.progress import Progress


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
