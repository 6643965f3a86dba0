"""From a file in any of the four formats to labelled, valid outlines."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import shapely

from lobule.outlines.geojson import read_geojson
from lobule.outlines.outline import Area, Drawing, Outline, OutlineError, enclosed_by, only_area
from lobule.outlines.tangles import refuse_piles, refuse_scribbles
from lobule.outlines.vocabulary import UNNAMED, Meaning, Vocabulary, how_to_map
from lobule.outlines.xml_formats import read_xml

if TYPE_CHECKING:
    from lobule.slides import Slide

MAX_BYTES = 64 * 2**20
MAX_ELEMENTS = 1_000_000  # XML tags, or JSON lists and objects: about one for each point
_LEAST_SHARE_INSIDE = 0.7
_BLANKS_AND_MARKS = b" \t\r\n\x00\xef\xbb\xbf\xfe\xff"


def read_outlines(
    path: str | Path, slide: "Slide | None" = None, labels: Mapping[str, str] | None = None
) -> list[Outline]:
    """Read ASAP, ImageScope or HALO XML, or GeoJSON; each label is a diagnosis or `malignant`.

    With a `slide`, QuPath's origin is allowed for and the outlines are cut to the image.
    `labels` maps the file's own names to ours. Shapes that give no area are named in the log.
    Raises OutlineError.
    """
    vocabulary = Vocabulary(labels)
    try:
        drawings = _read_drawings(Path(path), slide.origin_px if slide else (0, 0))
        enclosed = _enclose(drawings)
        _tell_unused(
            path, "are not drawn areas", [d.names for d, shape in enclosed if not shape.area]
        )
        outlines = _understand([pair for pair in enclosed if pair[1].area], vocabulary)
        return _cut_to_image(outlines, slide, path) if slide else outlines
    except (OutlineError, shapely.errors.GEOSException) as error:
        raise OutlineError(f"The outlines in {path} cannot be used: {error}.") from None


def _tell_unused(path: str | Path, cause: str, names: Sequence[tuple[str, ...]]) -> None:
    if counts := Counter(own[0][:40] if own else UNNAMED for own in names):
        listed = ", ".join(f"{count} of {name!r}" for name, count in counts.most_common(12))
        _warn_once(f"{path}: shapes that {cause} are not used, {len(names)} in all: {listed}.")


@lru_cache(maxsize=4096)
def _warn_once(message: str) -> None:
    """A command reads each file several times."""
    logging.getLogger("lobule").warning("%s", message)


def _read_drawings(path: Path, origin_px: tuple[float, float]) -> list[Drawing]:
    content = _read_within_limits(path)
    start = content.lstrip(_BLANKS_AND_MARKS)[:1]
    if start == b"<":
        drawings = read_xml(content)
    elif start in (b"{", b"["):
        drawings = [
            drawing._replace(rings=[ring + origin_px for ring in drawing.rings])
            for drawing in read_geojson(content)
        ]
    else:
        raise OutlineError(
            f"the file is {'neither XML nor JSON' if start else 'empty'}. "
            "Export GeoJSON, or the XML of ASAP, ImageScope or HALO"
        )
    return drawings


def _enclose(drawings: list[Drawing]) -> list[tuple[Drawing, Area]]:
    """Each drawing with its area, which may be empty."""
    refuse_scribbles([ring for drawing in drawings for ring in drawing.rings])
    nothing = shapely.Polygon()
    shapes = [enclosed_by(*drawing.rings) if drawing.rings else nothing for drawing in drawings]
    refuse_piles([shape for shape in shapes if shape is not nothing])
    return list(zip(drawings, shapes, strict=True))


def _read_within_limits(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise OutlineError("there is no such file. Check the path")
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise OutlineError(f"the file cannot be read ({error.strerror})") from None
    if len(content) > MAX_BYTES or sum(map(content.count, b"<[{")) > MAX_ELEMENTS:
        raise OutlineError(
            f"the file is past the limit of {MAX_BYTES >> 20} MiB or {MAX_ELEMENTS:,} points. "
            "Export the regions without the detected cells, or simplify their shapes"
        )
    return content


def _understand(drawings: list[tuple[Drawing, Area]], vocabulary: Vocabulary) -> list[Outline]:
    """Label each drawing, and cut each hole from the outlines that it belongs to."""
    drawn_layers = {drawing.layer for drawing, _ in drawings if not drawing.negative}
    outlines, layers = [], []
    unknown: list[str] = []
    holes: dict[int | Meaning | None, list[Area]] = defaultdict(list)  # by layer, label, or for all
    for drawing, shape in drawings:
        names = drawing.names or (UNNAMED,)
        meanings = [meaning for name in names if (meaning := vocabulary.meaning(name))]
        if drawing.negative:
            holes[drawing.layer if drawing.layer in drawn_layers else None].append(shape)
        elif not meanings:
            unknown += names
        elif "exclude" in meanings:
            owners = [meaning for meaning in meanings if meaning not in ("exclude", "skip")]
            holes[owners[0] if owners else None].append(shape)
        elif meanings[0] != "skip":
            outlines.append(Outline(meanings[0], shape))
            layers.append(drawing.layer)
    if unknown:
        raise OutlineError(how_to_map(unknown))
    return _cut_holes(outlines, layers, holes)


def _cut_holes(
    outlines: list[Outline], layers: list[int], holes: Mapping[int | Meaning | None, list[Area]]
) -> list[Outline]:
    tree = shapely.STRtree([outline.shape for outline in outlines])
    cuts = defaultdict(list)
    for owner, shapes in holes.items():
        for hole in shapes:
            met = [i for i in tree.query(hole) if owner in (None, layers[i], outlines[i].label)]
            inside = {i for i in met if hole.covers(outlines[i].shape)}
            # What lies wholly in the hole of a larger outline is an island, and stays.
            around = [i for i in met if i not in inside and hole.intersects(outlines[i].shape)]
            for i in around or inside:
                cuts[i].append(hole)
    shapes = [
        only_area(outline.shape.difference(shapely.union_all(cuts[i])))
        if i in cuts
        else outline.shape
        for i, outline in enumerate(outlines)
    ]
    return _with_shapes(outlines, shapes)


def _with_shapes(outlines: list[Outline], shapes: list[Area]) -> list[Outline]:
    pairs = zip(outlines, shapes, strict=True)
    return [Outline(outline.label, shape) for outline, shape in pairs if not shape.is_empty]


def _cut_to_image(outlines: list[Outline], slide: "Slide", path: str | Path) -> list[Outline]:
    image = shapely.box(0, 0, slide.width, slide.height)
    cut = [o.shape if image.covers(o.shape) else only_area(o.shape & image) for o in outlines]
    inside = _with_shapes(outlines, cut)
    drawn, kept = (sum(outline.shape.area for outline in group) for group in (outlines, inside))
    surrounds_image = any(outline.shape.area >= image.area * 0.999 for outline in inside)
    if len(inside) < len(outlines) / 2 or (
        kept < _LEAST_SHARE_INSIDE * drawn and not surrounds_image
    ):
        *_, right, bottom = shapely.total_bounds([outline.shape for outline in outlines])
        raise OutlineError(
            f"they lie largely outside the image, reaching {right:.0f} × {bottom:.0f} px on a "
            f"slide of {slide.width} × {slide.height}. They were drawn at another scale or on "
            "another slide; give them in full-resolution pixels"
        )
    outside = [(o.label,) for o, shape in zip(outlines, cut, strict=True) if shape.is_empty]
    _tell_unused(path, "lie outside the image", outside)
    return inside
