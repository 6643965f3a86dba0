"""One slide of a cohort, with what is known of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from lobule.errors import LobuleError
from lobule.labels import Label
from lobule.slides import Slide, open_slide
from lobule.tables import name_key

_PROBLEMS_SHOWN = 200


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
class CohortRow:
    """A slide's file, its id, and what its table or its data set says of it."""

    id: str
    slide: Path
    label: Label | None = None
    patient: str | None = None  # None: the slide is its own patient
    site: str | None = None
    fold: int | None = None
    mpp: float | None = None
    annotations: Path | None = None
    columns: dict[str, str] = field(default_factory=dict, hash=False)  # as written; NA is ""
    outlined: frozenset[Label] = frozenset()  # its outlines' labels, once they have been checked
    case: str | None = None  # the report that the slide is under; None: it is its own case
    mpp_is_fallback: bool = False  # `mpp` was given for all slides, not for this one
    # The table's header for each of Lobule's columns, such as {"patient": "Patient Number"}.
    headers: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def column(self, name: str) -> str:
        """The cell under a header of any case or spacing, or under the one taken for it, or ""."""
        if name in self.headers:
            return self.columns.get(self.headers[name], "")
        key = name_key(name)
        return next((cell for header, cell in self.columns.items() if name_key(header) == key), "")

    def with_absolute_paths(self) -> "CohortRow":
        """For a worker, which may have another working folder."""
        if self.slide.is_absolute() and (not self.annotations or self.annotations.is_absolute()):
            return self
        annotations = self.annotations and self.annotations.absolute()
        return replace(self, slide=self.slide.absolute(), annotations=annotations)

    def open(self) -> Slide:
        """The slide, at the scale that holds for it. Raises SlideError."""
        return open_slide(self.slide, self.mpp, is_fallback=self.mpp_is_fallback)


def some(names: Iterable[object], shown: int = 4) -> str:
    """A list in words, cut short if it is long."""
    words = [str(name) for name in names]
    if len(words) > shown + 1:
        words[shown:] = [f"{len(words) - shown} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
