"""AJI on MoNuSeg's outlined fields and F1 on BRCA-M2C's, each by a network that never saw them.

python benchmarks/nuclei_accuracy.py ../shared/data fold0.onnx [fold1.onnx fold2.onnx]
"""

from pathlib import Path

import numpy as np
import shapely
import typer

from lobule.nuclei.finding import find_nuclei
from lobule.nuclei.network import NucleusNetwork
from lobule.nuclei.pictures import label_mask
from lobule.slides import open_slide
from lobule.training.nuclei.fields import find_fields, folds_of
from lobule.training.nuclei.scores import aggregated_jaccard, count_matches

RADII_UM = (3, 4, 6)


def with_interval(by_patient: dict[str, list[tuple[float, float]]]) -> str:
    """The ratio of two sums, and its 95% interval over resampled patients."""
    sums = np.array([np.sum(fields, axis=0) for fields in by_patient.values()])
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    low, high = np.quantile(np.divide(*sums[draws].sum(axis=1).T), [0.025, 0.975])
    ratio = np.divide(*sums.sum(axis=0))
    return f"{ratio:.3f} ({low:.3f} to {high:.3f}), {len(sums)} patients"


def main(data: Path, weights: list[Path]) -> None:
    """The weights are those trained with --leave-out 0 and, if given, 1 and 2."""
    fields, networks = find_fields(data), [NucleusNetwork(path) for path in weights]
    scores: dict[str, dict[str, list[tuple[float, float]]]] = {}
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
            scores.setdefault(name, {}).setdefault(field.patient, []).append(term)
    for name, by_patient in scores.items():
        print(f"{name}: {with_interval(by_patient)}")


if __name__ == "__main__":
    typer.run(main)
