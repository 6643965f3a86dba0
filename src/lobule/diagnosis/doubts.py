"""The reasons for `review`. A slide with none of them is `ok`."""

from collections.abc import Iterator, Sequence

from lobule.diagnosis.findings import Findings
from lobule.labels import CANCERS, TITLES, Diagnosis
from lobule.model.manifest import Manifest

LEAST_TISSUE_MM2 = 0.1
# Almost every slide has a speck of ink or a fold; more than either of these could hide a cancer.
UNREAD_MM2, UNREAD_SHARE = 0.25, 0.05
CAUSES = {"ink": "ink", "blur": "blur", "folds": "folds", "damaged": "damage to the file"}


def doubts(
    findings: Findings, differential: Sequence[Diagnosis], unfamiliarity: float, manifest: Manifest
) -> Iterator[str]:
    """Plain sentences, the gravest first."""
    yield from findings.input_doubts
    if differential[0] not in CANCERS:
        yield from _unread(findings)
    if not manifest.calibration.rules_out_below:
        yield "This model has not been calibrated on new patients; run `lobule calibrate`."
    elif len(differential) > 1:
        others = [name.upper() if name == "dcis" else TITLES[name].lower() for name in differential]
        yield f"The model cannot rule out {' or '.join(others[1:])}."
    if unfamiliarity > manifest.calibration.unfamiliar_beyond:
        yield (
            "The tissue is unlike what the model was trained on: it may be another organ, "
            "staining or scanner."
        )
    if findings.out_of_focus:
        yield "Most of the tissue is out of focus; scan it again."
    if findings.mpp > 1.02 * manifest.optics.mpp:
        yield (
            f"The image is coarse: {findings.mpp:.3g} µm/px, where the model reads at "
            f"{manifest.optics.mpp:.3g}."
        )
    if (tissue := findings.heatmap.areas_mm2.sum()) < LEAST_TISSUE_MM2:
        yield f"There is too little tissue to judge its architecture: {tissue:.2g} mm²."


def _unread(findings: Findings) -> Iterator[str]:
    unread = sum(findings.unread_mm2.values())
    allowed = min(UNREAD_MM2, UNREAD_SHARE * (unread + findings.heatmap.areas_mm2.sum()))
    if unread > allowed or findings.unread_mm2["damaged"]:
        causes = " and ".join(CAUSES[cause] for cause, area in findings.unread_mm2.items() if area)
        yield f"{unread:.2g} mm² went unread because of {causes}, and could hide a cancer."
    if findings.unread_scenes:
        yield (
            f"Other images in the file were not read ({', '.join(findings.unread_scenes)}); "
            "export each as a file of its own."
        )
