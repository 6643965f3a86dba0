"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable

# Called with what is being done, the steps done so far, and the steps in all.
Progress = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    """The default for calls from Python."""
