"""How a notebook shows a result."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.diagnosis.result import RESULT_FORMAT, Result
from lobule.errors import LobuleError

if TYPE_CHECKING:
    from lobule.diagnosis import Examination
    from lobule.slides import Slide


def with_picture(result: Result, picture: bytes | Path | None) -> Result:
    """Let a notebook show the result, with a JPEG or with the heatmap in its folder."""
    if isinstance(picture, Path):
        picture = picture.absolute()
    result.show_with(partial(_html, picture=picture))
    return result


def picture_of(slide: "Slide", examination: "Examination") -> bytes:
    """The tissue with its heatmap, as a JPEG."""
    from lobule.heatmap.picture import draw_heatmap
    from lobule.report import views

    view = views.view_of(slide, examination.tissue, slide.bounds)
    return views.jpeg(draw_heatmap(view.pixels, view.box, examination.heatmap))


def _html(result: Result, picture: bytes | Path | None) -> str:
    from lobule.report.templating import render

    if isinstance(picture, Path):
        picture = _stored_picture(result, picture)
    return render("notebook.html", result=result, picture=picture)


def _stored_picture(result: Result, folder: Path) -> bytes | None:
    """None if the folder is gone, or now holds another result."""
    from PIL import Image

    try:
        if RESULT_FORMAT.read(folder / "result.json") != result:
            return None
        with Image.open(folder / "heatmap.png") as image, BytesIO() as jpeg:
            image.save(jpeg, "JPEG", quality=85)
            return jpeg.getvalue()
    except (LobuleError, OSError):
        return None
