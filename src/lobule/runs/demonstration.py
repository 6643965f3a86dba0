"""`lobule demo`: the ordinary diagnosis of a slide that Lobule draws itself."""

from pathlib import Path

from lobule.diagnosis.result import Result
from lobule.errors import LobuleError
from lobule.progress import Progress, silent
from lobule.runs.messages import OutputError
from lobule.runs.run import diagnose
from lobule.store.files import replacing_file

SLIDE_NAME = "synthetic-demo.tiff"


def demo(out: str | Path = "lobule-demo", progress: Progress = silent) -> Result:
    """Draw a synthetic slide in `out` and diagnose it there. Its diagnosis means nothing."""
    from lobule.runs.synthetic import is_drawing, write_drawing

    slide = Path(out) / SLIDE_NAME
    if not slide.exists():
        progress("Drawing a synthetic slide", 0, 1)
        try:
            with replacing_file(slide) as partial:
                write_drawing(partial)
        except OSError as error:
            raise OutputError.of(Path(out), error) from error
        progress("Drawing a synthetic slide", 1, 1)
    elif not is_drawing(slide):
        raise LobuleError(f"{slide} is not the demo's slide. Move it, or choose another folder.")
    return diagnose(slide, out, progress=progress)
