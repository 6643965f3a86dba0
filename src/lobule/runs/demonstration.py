"""`lobule demo`: the ordinary diagnosis of a slide that Lobule draws itself."""

from pathlib import Path

from lobule.diagnosis.result import Result
from lobule.progress import Progress, silent
from lobule.runs.diagnosing import diagnose
from lobule.store.files import check_replaceable, replacing_file, writing

SLIDE_NAME = "synthetic-demo.tiff"


def demo(out: str | Path = "lobule-demo", progress: Progress = silent) -> Result:
    """Draw a synthetic slide in `out` and return its result, which means nothing.

    Raises LobuleError if `out` cannot be written.
    """
    from lobule.runs.synthetic import is_drawing, write_drawing

    slide = Path(out) / SLIDE_NAME
    check_replaceable(slide, is_drawing)
    if not slide.exists():
        progress("Drawing a synthetic slide", 0, 1)
        with writing(Path(out)), replacing_file(slide) as partial:
            write_drawing(partial)
        progress("Drawing a synthetic slide", 1, 1)
    return diagnose(slide, out, progress=progress)
