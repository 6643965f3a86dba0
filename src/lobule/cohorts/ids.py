"""The id that names a slide's results, and the folder that it stands for."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lobule.cohorts.fingerprints import fingerprint_if_readable
from lobule.cohorts.row import CohortRow, some

# What the top of an output folder holds besides slides, and the device names of Windows.
_TAKEN = re.compile(
    r"\.lobule.*|(summary|cohort|features|cases|wordings)(\.changed-\d+)?\.csv|embeddings"
    r"|(audit|evaluation(-slides)?)\.(html|csv|json)|reviews\.sqlite.*"
    r"|(con|prn|aux|nul|com\d|lpt\d)",
    re.IGNORECASE,
)
_NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f]' if os.name == "nt" else "/")


def slide_id(path: Path) -> str:
    """The file's name as it was given, less the extension; a link is not followed."""
    # A DICOM file is often named by its UID alone, and the last number of that is no extension.
    return _text(path.name if path.suffix[1:].isdecimal() else path.stem)


def folder_name(slide_id: str) -> str:
    """The id itself, with `_` where it could not be a folder of its own in the output."""
    name = _NOT_IN_A_NAME.sub("_", slide_id)
    unusable = not name or name.endswith((".", " ")) or _TAKEN.fullmatch(name)
    return f"{name}_" if unusable else name


def with_distinct_ids(rows: Sequence[CohortRow], earlier: Mapping[Path, str]) -> list[CohortRow]:
    """The rows, with folders' names put before the file names that repeat.

    `earlier` gives the ids that slides already have. Those never change, nor do a table's own.
    """
    ids = {row.slide: earlier.get(row.slide) for row in rows if not _has_given_id(row)}
    taken = {_key(row.id) for row in rows if _has_given_id(row)}
    taken |= {_key(name) for name in ids.values() if name}
    absent = {_key(name): path for path, name in earlier.items() if path not in ids}
    waiting = [path for path, name in ids.items() if name is None]
    # No folder tells x.svs from the x.png beside it.
    places = {path: (os.path.dirname(path), _key(slide_id(path))) for path in ids}  # noqa: PTH120
    neighbours = Counter(places.values())
    choices = {path: _longer_ids(path, neighbours[places[path]] > 1) for path in waiting}
    while waiting:
        names = {path: name for path in waiting if (name := next(choices[path], None)) is not None}
        counts = Counter(map(_key, names.values()))
        for path, name in names.items():
            key = _key(name)
            if counts[key] == 1 and key not in taken and _may_succeed(path, absent.get(key)):
                ids[path] = name
                taken.add(key)
        waiting = [path for path in names if ids[path] is None]
    chosen = [row.id if _has_given_id(row) else ids[row.slide] or row.id for row in rows]
    pairs = zip(rows, chosen, strict=True)
    return [row if name == row.id else replace(row, id=name) for row, name in pairs]


def _longer_ids(path: Path, with_extension: bool) -> Iterator[str]:
    """`A1`, then `case_A1`, then `2024_case_A1`."""
    name = slide_id(path) + (f"_{path.suffix[1:]}" if with_extension else "")
    yield name
    for folder in reversed(path.parts[1:-1]):
        name = f"{_text(folder)}_{name}"
        yield name


def _has_given_id(row: CohortRow) -> bool:
    return "id" in row.headers and bool(row.column("id"))


def _may_succeed(path: Path, holder: Path | None) -> bool:
    """A slide that was moved or copied takes over its id; another slide of that name does not."""
    if holder is None or (content := fingerprint_if_readable(holder)) is None:
        return True
    return content == fingerprint_if_readable(path)


def id_clashes(rows: Iterable[CohortRow]) -> list[str]:
    """Ids that one disk or another would take for one folder; macOS and Windows ignore case."""
    by_folder = defaultdict(list)
    for row in rows:
        by_folder[_key(row.id)].append(row)
    return [_clash(group) for group in by_folder.values() if len(group) > 1]


def _clash(rows: list[CohortRow]) -> str:
    paths = list(dict.fromkeys(str(row.slide) for row in rows))
    if len(paths) == 1:
        return f"The slide {paths[0]} is listed twice, so its id clashes. Keep one of its rows."
    return (
        f"The id {rows[0].id!r} clashes: {some(paths)} would share one folder of results. "
        "Give each its own in the table's id column, or rename one."
    )


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", folder_name(name)).casefold()


def _text(name: str) -> str:
    return os.fsencode(name).decode("utf-8", "replace")
