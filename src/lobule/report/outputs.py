"""Everything that goes into one slide's folder."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.diagnosis.result import Undiagnosed
from lobule.outlines import write_asap
from lobule.report.qupath import write_for_qupath
from lobule.report.stored import write_heatmap, write_patches, write_result

if TYPE_CHECKING:
    from lobule.diagnosis import Examination
    from lobule.model import Model
    from lobule.slides import Slide

REPORT = "report.html"
NUCLEI = "nuclei.geojson"


def write_outputs(folder: Path, slide: Slide, model: Model, examination: Examination) -> None:
    """Fill an empty folder. The caller gives it its final name once it is complete."""
    # Imported here: reading results back needs none of these.
    from lobule.heatmap.picture import draw_heatmap
    from lobule.report import views
    from lobule.report.page import render_report
    from lobule.report.unread import write_unread

    whole = views.view_of(slide, examination.tissue, slide.bounds)
    with ThreadPoolExecutor(1) as meanwhile:
        report = meanwhile.submit(render_report, slide, model, examination, whole)
        _write_for_programs(folder, examination, slide.origin_px)
        write_unread(folder, examination.tissue, slide)
        tinted = draw_heatmap(whole.pixels, whole.box, examination.heatmap)
        (folder / "heatmap.png").write_bytes(views.png(tinted))
        (folder / "thumbnail.jpg").write_bytes(views.jpeg(whole.pixels))
        (folder / REPORT).write_text(report.result(), encoding="utf-8")


def _write_for_programs(folder: Path, examination: Examination, origin_px: tuple[int, int]) -> None:
    result, opinion = examination.result, examination.second_opinion
    write_result(folder, result)
    write_heatmap(folder, examination.heatmap)
    write_patches(folder / "patches.csv", examination.heatmap, result.source)
    write_for_qupath(folder, examination, origin_px)
    write_asap(folder / "regions.xml", examination.outlines)
    if opinion is not None and len(opinion.nuclei):
        opinion.write_nuclei(folder / NUCLEI, origin_px)


def write_undiagnosed(folder: Path, result: Undiagnosed, has_earlier: bool = False) -> None:
    """The report of a `failed` or `refused` slide, which shows none of its pixels."""
    from lobule.report.templating import render

    page = render("undiagnosed.html", result=result, has_earlier=has_earlier)
    (folder / REPORT).write_text(page, encoding="utf-8")
