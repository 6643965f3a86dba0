"""Find the slides in a folder, and the files that make up each."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from lobule.errors import SlideError
from lobule.slides.dicom import dicom_header
from lobule.slides.formats import READABLE, TIFF_SIGNATURES, UNREADABLE
from lobule.slides.plain import is_plain

_INDEX_BYTES = 2**20
_NAMED_FILE = re.compile(
    r"^[ \t]*(?:FILE_\d+|INDEXFILE|ImageFile[(\d,)]*|MapFile|OptimisationFile|MacroImage)"
    r"[ \t]*=[ \t]*(\S[^\r\n]*)",
    re.MULTILINE,
)


def find_slides(folder: str | Path) -> list[Path]:
    """Every slide under the folder, once, including those in formats that cannot be read.

    Hidden files and Lobule's own results are passed over. A folder that cannot be listed is
    returned as if it were a slide, so that it fails in plain sight.
    """
    found: list[Path] = []
    visited = set()
    walk = os.walk(folder, onerror=lambda e: found.append(Path(e.filename)), followlinks=True)
    for parent, folders, names in walk:
        if (real := Path(parent).resolve()) in visited or _holds_results(names):
            folders.clear()
            continue
        visited.add(real)
        if is_mirax_data(names):
            index = Path(f"{Path(parent)}.mrxs")
            found.append(index if index.is_file() else Path(parent))
            names[:] = [name for name in names if Path(name).suffix.lower() == ".mrxs"]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        slides = [path for path in paths if _looks_like_slide(path)]
        slides += [Path(parent, name) for name in folders if name.lower().endswith(".zarr")]
        parts = {name for slide in slides for name in _own_folders(slide)}
        folders[:] = sorted(n for n in folders if n not in parts and not n.startswith("."))
        found.extend(slides)
    return one_path_per_slide(sorted(found))


def one_path_per_slide(paths: Iterable[Path]) -> list[Path]:
    """Drop the paths that are parts of another's slide. A DICOM series keeps its largest file."""
    paths = list(paths)
    parts = {part for path in paths for part in companions(path)}
    series: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        if uid := _dicom_series(path):
            series.setdefault((path.parent, uid), []).append(path)
    for files in series.values():
        parts |= set(files) - {max(sorted(files), key=lambda file: file.stat().st_size)}
    return [path for path in paths if path not in parts]


def slide_files(path: str | Path) -> list[Path]:
    """Every file that holds the slide, found without opening it. The path itself is first."""
    path = Path(path)
    if uid := _dicom_series(path):
        beside = sorted(file for file in path.parent.iterdir() if not file.name.startswith("."))
        return [path, *(file for file in beside if file != path and _dicom_series(file) == uid)]
    return [path, *(file for file in companions(path) if file.is_file())]


def slide_stamp(path: Path) -> list[os.stat_result]:
    """The sizes and times of the slide's files; none if they cannot be found."""
    try:
        return [file.stat() for file in slide_files(path)]
    except (OSError, ValueError, SlideError):
        return []


def with_companions(path: Path) -> Path:
    """The path beside which the slide's other files lie: a link's target, if they are there."""
    if path.is_symlink() and path.suffix.lower() in {".mrxs", ".vms", ".vmu"}:
        return path if path.with_suffix("").is_dir() else Path(os.path.realpath(path))
    return path


def companions(path: Path) -> list[Path]:
    """The other files that a MIRAX or Hamamatsu index names, whether or not they exist."""
    path = with_companions(path)
    if path.suffix.lower() == ".mrxs":
        index = path.with_suffix("") / "Slidedat.ini"
        return [index, *_named_in(index)]
    return _named_in(path) if path.suffix.lower() in {".vms", ".vmu"} else []


def check_companions(path: Path) -> None:
    if missing := [file for file in companions(path) if not file.is_file()]:
        names = ", ".join(f"{file.parent.name}/{file.name}" for file in missing[:5])
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise SlideError(
            f"The slide's companion files are missing ({names}{more}); copy them along with it."
        )


def _named_in(index: Path) -> list[Path]:
    try:
        with index.open(encoding="utf-8", errors="replace") as file:
            names = _NAMED_FILE.findall(file.read(_INDEX_BYTES))
    except OSError:
        return []
    return [index.parent / PureWindowsPath(name.strip()).name for name in names]


def _holds_results(names: list[str]) -> bool:
    return "nuclei.json" in names or {"result.json", "receipt.json"}.issubset(names)


def _own_folders(slide: Path) -> list[str]:
    folders = {".mrxs": [slide.stem], ".vsi": [f"_{slide.stem}_"], ".zarr": [slide.name]}
    return folders.get(slide.suffix.lower(), [])


def is_mirax_data(names: Iterable[str]) -> bool:
    """Whether a folder with these files is the larger half of a MIRAX slide."""
    return any(re.fullmatch(r"slidedat\.ini|data\d{4}\.dat", name.lower()) for name in names)


def _looks_like_slide(path: Path) -> bool:
    if header := dicom_header(path):
        return header.is_picture
    if path.suffix.lower() in READABLE or path.suffix.lower() in UNREADABLE:
        return True
    try:  # a slide may have lost its extension, or gained one such as .part
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(16)
    except OSError:
        return False
    return is_plain(start) or start.startswith((*TIFF_SIGNATURES, b"ZISRAWFILE"))


def _dicom_series(path: Path) -> str | None:
    header = dicom_header(path)
    return header.series if header else None
