"""One slide of a cohort, and the id that names its results."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lobule.errors import LobuleError
from lobule.labels import Label
from lobule.tables import name_key

_PROBLEMS_SHOWN = 200
# What the top of an output folder holds besides slides, and the device names of Windows.
_TAKEN = re.compile(
    r"\.lobule.*|(summary|cohort|features)\.csv|evaluation(-slides)?\.(html|csv|json)"
    r"|reviews\.sqlite.*|(con|prn|aux|nul|com\d|lpt\d)",
    re.IGNORECASE,
)


class CohortError(LobuleError):
    """Everything that is wrong with a cohort, at once."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__(list(problems))
        self.problems = list(problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        lines = [f"- {problem}" for problem in self.problems[:_PROBLEMS_SHOWN]]
        rest = ["- and more."] if len(self.problems) > _PROBLEMS_SHOWN else []
        return "\n".join([f"The cohort has {len(self.problems)} problems:", *lines, *rest])


@contextmanager
def gathered(problems: list[str]) -> Iterator[None]:
    """Add a check's problems to the list instead of stopping, so that later checks run too."""
    try:
        yield
    except CohortError as error:
        problems += error.problems


@dataclass(frozen=True)
class Case:
    id: str
    slide: Path
    label: Label | None = None
    patient: str | None = None  # None: the slide is its own patient
    site: str | None = None
    fold: int | None = None
    mpp: float | None = None
    annotations: Path | None = None
    columns: dict[str, str] = field(default_factory=dict, hash=False)  # its row; NA is ""
    outlined: frozenset[Label] = frozenset()  # its outlines' labels, once they have been checked

    def column(self, name: str) -> str:
        """The cell under a header of any case or spacing; blank if there is none."""
        key = name_key(name)
        return next((cell for header, cell in self.columns.items() if name_key(header) == key), "")


def slide_id(path: Path) -> str:
    """The file's name as it was given, less the extension; a link is not followed."""
    # A DICOM file is often named by its UID alone, and the last number of that is no extension.
    name = path.name if path.suffix[1:].isdecimal() else path.stem
    return os.fsencode(name).decode("utf-8", "replace")


def folder_name(slide_id: str) -> str:
    """The id itself, with `_` added where it could not be a folder of its own in the output."""
    unusable = not slide_id or slide_id.endswith((".", " ")) or _TAKEN.fullmatch(slide_id)
    return f"{slide_id}_" if unusable else slide_id


def id_clashes(cases: Iterable[Case]) -> list[str]:
    """Ids that one disk or another would take for one folder; macOS and Windows ignore case."""
    by_folder = defaultdict(list)
    for case in cases:
        by_folder[unicodedata.normalize("NFC", folder_name(case.id)).casefold()].append(case)
    return [_clash(group) for group in by_folder.values() if len(group) > 1]


def _clash(cases: list[Case]) -> str:
    paths = list(dict.fromkeys(str(case.slide) for case in cases))
    if len(paths) == 1:
        return f"The slide {paths[0]} is listed twice, so its id clashes. Keep one of its rows."
    return (
        f"The id {cases[0].id!r} clashes: {some(paths)} would share one folder of results. "
        "Rename one, or give a link to it under another name."
    )


def some(names: Iterable[object], shown: int = 4) -> str:
    """A list in words, cut short if it is long."""
    words = [str(name) for name in names]
    if len(words) > shown + 1:
        words[shown:] = [f"{len(words) - shown} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
