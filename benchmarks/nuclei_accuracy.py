"""AJI on MoNuSeg's outlined fields and F1 on BRCA-M2C's, with intervals by patient.

With weights, each field is scored by a network that left its patient out. Without, the shipped
network is scored on its own training fields.

python benchmarks/nuclei_accuracy.py ../shared/data
python benchmarks/nuclei_accuracy.py ../shared/data fold0.onnx [fold1.onnx fold2.onnx]
"""

from pathlib import Path
from typing import Annotated

import shapely
import typer

from lobule.nuclei.finding import find_nuclei
from lobule.nuclei.network import WEIGHTS, NucleusNetwork
from lobule.nuclei.pictures import label_mask
from lobule.slides import open_slide
from lobule.statistics import Bootstrap, interval
from lobule.training.nuclei.fields import FOLDS, find_fields, folds_of
from lobule.training.nuclei.scores import aggregated_jaccard, count_matches

RADII_UM = (3, 4, 6)


def with_interval(terms: list[tuple[str, float, float]]) -> str:
    """Each term is a field's patient, and its part of the top and of the bottom of a ratio."""
    patients, tops, bottoms = zip(*terms, strict=True)
    bootstrap = Bootstrap(patients, classical=True)
    ratio = interval(bootstrap.total(tops) / bootstrap.total(bottoms))
    return f"{ratio}, {bootstrap.patients} patients"


def main(data: Path, weights: Annotated[list[Path] | None, typer.Argument()] = None) -> None:
    """The weights are those trained with --leave-out 0 and, if given, 1 and 2."""
    fields, networks = find_fields(data), list(map(NucleusNetwork, weights or [WEIGHTS] * FOLDS))
    scores: dict[str, list[tuple[str, float, float]]] = {}
    for field, fold in zip(fields, folds_of(fields), strict=True):
        if field.kind == "foreground" or fold >= len(networks):
            continue
        with open_slide(field.image, field.mpp) as slide:
            nuclei = find_nuclei(slide, network=networks[fold])
        if field.kind == "outlined":
            mask = label_mask(nuclei, slide.width, slide.height)
            terms = {"AJI": (aggregated_jaccard(field.read_mask(), mask), 1.0)}
        else:
            marked = field.dots[:, :2] + 0.5
            found = shapely.get_coordinates(shapely.centroid(nuclei.outlines))
            terms = {
                f"F1 within {radius} µm": (
                    2.0 * count_matches(marked, found, radius / field.mpp),
                    len(marked) + len(found),
                )
                for radius in RADII_UM
            }
        for name, term in terms.items():
            scores.setdefault(name, []).append((field.patient, *term))
    for name, own in scores.items():
        print(f"{name}: {with_interval(own)}")


if __name__ == "__main__":
    typer.run(main)
