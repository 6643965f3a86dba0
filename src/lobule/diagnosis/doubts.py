"""The reasons for `review`. A slide with none of them is `ok`."""

from collections.abc import Iterator, Sequence

from lobule.diagnosis.findings import Findings
from lobule.diagnosis.unread import could_hide_cancer
from lobule.labels import TITLES, Diagnosis
from lobule.model import Model
from lobule.slides.slide import SAME_SCALE

LEAST_TISSUE_MM2 = 0.1
CAUSES = {"ink": "ink", "blur": "blur", "folds": "folds", "damaged": "damage to the file"}


def doubts(
    findings: Findings,
    differential: Sequence[Diagnosis],
    doubtful_foci: Sequence[Diagnosis],
    unfamiliarity: float,
    model: Model,
) -> Iterator[str]:
    """Plain sentences, the gravest first."""
    calibration = model.manifest.calibration
    yield from findings.input_doubts
    if differential[0] != "invasive":
        yield from _unread(findings, "invasion" if differential[0] == "dcis" else "a cancer")
    if doubtful_foci:
        yield f"A small focus may be {_either(doubtful_foci)}; look at it."
    others = [name for name in differential[1:] if name not in doubtful_foci]
    if not calibration.rules_out_below:
        yield "This model has not been calibrated on new patients; run `lobule calibrate`."
    elif others:
        yield f"The model cannot rule out {_either(others)}."
    if unfamiliarity > calibration.unfamiliar_beyond:
        yield (
            "The tissue is unlike what the model was trained on: it may be another organ, "
            "staining or scanner."
        )
    elif model.organ_check and model.organ_check.score(findings.sample) > 0:
        yield "The tissue may be of another organ than the breast."
    yield from _poor_image(findings, model.manifest.optics.mpp)


def _either(diagnoses: Sequence[Diagnosis]) -> str:
    return " or ".join("DCIS" if name == "dcis" else TITLES[name].lower() for name in diagnoses)


def _unread(findings: Findings, hidden: str) -> Iterator[str]:
    unread = sum(findings.unread_mm2.values())
    read = float(findings.heatmap.areas_mm2.sum())
    if could_hide_cancer(unread, read, findings.unread_mm2["damaged"]):
        causes = " and ".join(CAUSES[cause] for cause, area in findings.unread_mm2.items() if area)
        yield f"{unread:.2g} mm² went unread because of {causes}, and could hide {hidden}."
    if findings.unread_scenes:
        yield (
            f"Other images in the file were not read ({', '.join(findings.unread_scenes)}); "
            "export each as a file of its own."
        )


def _poor_image(findings: Findings, coarsest_mpp: float) -> Iterator[str]:
    if findings.out_of_focus:
        yield "Most of the tissue is out of focus; scan it again."
    if findings.mpp > SAME_SCALE * coarsest_mpp:
        yield (
            f"The image is coarse: {findings.mpp:.3g} µm/px, where the model needs "
            f"{coarsest_mpp:.3g} or finer."
        )
    if (tissue := findings.heatmap.areas_mm2.sum()) < LEAST_TISSUE_MM2:
        yield f"There is too little tissue to judge its architecture: {tissue:.2g} mm²."
