import math
import shutil

import numpy as np
import pytest
import shapely
from builders.slides import corrupt_tile
from builders.viewer import DARK, PALE, store_slide

from lobule.errors import LobuleError
from lobule.geometry import Box
from lobule.outlines import Outline, write_geojson
from lobule.viewer.session import ReadingSession
from lobule.viewer.tiles import TILE


def zoom_of(session, slide_id):
    return session.files.open(session.results.find(slide_id), look_again=True).zoom


def whole_level(zoom, level):
    span = TILE * 2 ** (zoom.finest_level - level)
    columns, rows = (range(math.ceil(length / span)) for length in (zoom.width, zoom.height))
    return np.vstack([np.hstack([zoom.tile(level, c, r) for c in columns]) for r in rows])


@pytest.mark.parametrize("slide_id", ["c-missed", "b-unsure"])  # the second has oblong pixels
@pytest.mark.parametrize("step", [1, 2, 4, 8, 16])
def test_every_level_has_the_mark_in_its_place(session, slide_id, step):
    zoom = zoom_of(session, slide_id)
    pixels = whole_level(zoom, zoom.finest_level - int(math.log2(step)))
    assert pixels.shape == (math.ceil(1660 / step), math.ceil(2100 / step), 3)
    mpp = 0.5 * step
    rows, columns = np.nonzero((pixels[..., 0] < 135) & (pixels[..., 2] > 140))
    found = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) * mpp
    assert found == pytest.approx([700, 300, 800, 400], abs=mpp)


def test_no_level_shows_the_label_or_the_macro(session):
    zoom = zoom_of(session, "a-agreed")
    for level in range(zoom.finest_level + 1):
        red, green, _ = whole_level(zoom, level).astype(int).T
        assert (green - red).max() < 50


@pytest.mark.parametrize("tile", [(-1, 0, 0), (99, 0, 0), (12, -1, 0), (12, 9, 0), (8, 0, 10**30)])
def test_a_tile_outside_the_slide_is_refused(session, tile):
    with pytest.raises(LobuleError, match="no such"):
        zoom_of(session, "c-missed").tile(*tile)


def test_a_corrupt_tile_spoils_no_other(session, out, slides):
    store_slide(out, slides / "c-missed.svs")
    zoom = zoom_of(session, "c-missed")
    corrupt_tile(slides / "c-missed.svs", 100, 100)
    with pytest.raises(LobuleError):
        zoom.tile(12, 0, 0)
    assert zoom.tile(12, 2, 2)[0, 0] == pytest.approx(PALE, abs=3)


def test_a_moved_slide_keeps_its_results_and_overview(session, slides, tmp_path):
    slides.rename(tmp_path / "archive")
    slide = session.slide("c-missed")
    assert slide["moved"] == str(slides / "c-missed.svs")
    assert len(slide["lesions"]) == 2
    zoom = zoom_of(session, "c-missed")
    pixels = whole_level(zoom, zoom.finest_level)
    assert pixels[int(350 / zoom.mpp), int(750 / zoom.mpp)] == pytest.approx(DARK, abs=6)


def test_a_folder_finds_all_its_slides_for_good(session, out, slides, tmp_path):
    (tmp_path / "archive").mkdir()
    slides.rename(tmp_path / "archive" / "2026")
    session.results.scan()
    assert session.files.locate(session.results.find("c-missed"), f'"{tmp_path / "archive"}" ') == 2
    restarted = ReadingSession(out)
    assert [restarted.slide(name)["moved"] for name in ("a-agreed", "c-missed")] == ["", ""]
    assert restarted.slide("c-missed")["image"]["width"] == 2100


def test_only_the_diagnosed_file_is_accepted(session, slides, tmp_path):
    renamed = (slides / "c-missed.svs").rename(tmp_path / "renamed.svs")
    shutil.copy(slides / "a-agreed.svs", slides / "c-missed.svs")  # another patient's, in its place
    assert session.slide("c-missed")["moved"]
    entry = session.results.find("c-missed")
    for wrong, message in [
        (slides / "c-missed.svs", "content differs"),
        (slides, "does not hold"),
        (tmp_path / "nowhere", "nothing at"),
    ]:
        with pytest.raises(LobuleError, match=message):
            session.files.locate(entry, str(wrong))
    session.files.locate(entry, str(renamed))
    assert not session.slide("c-missed")["moved"]


def test_outlines_allow_for_the_origin_and_for_oblong_pixels(session, out, slides):
    folder = store_slide(out, slides / "b-unsure.tiff", origin=(300, 40))
    boxes = [shapely.box(200, 100, 220, 110), shapely.box(1800, 700, 1820, 710)]
    write_geojson(folder / "nuclei.geojson", [Outline("nucleus", box) for box in boxes], (300, 40))
    assert session.slide("b-unsure")["lesions"][0]["box"] == [700, 300, 100, 100]
    (ring,) = session.nuclei("b-unsure", Box(50, 50, 200, 200))
    assert shapely.Polygon(ring).bounds == (100, 100, 110, 110)
