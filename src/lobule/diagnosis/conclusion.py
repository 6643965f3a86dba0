"""From findings to a result. Diagnosis and validation both come through here."""

from lobule.diagnosis.doubts import doubts
from lobule.diagnosis.findings import Findings
from lobule.diagnosis.result import Conclusion, p_cancer_of
from lobule.heatmap.features import paper_features
from lobule.heatmap.foci import doubtful_foci
from lobule.heatmap.lesions import areas_by_diagnosis
from lobule.model import Model
from lobule.model.slide_stage import slide_features


def conclude(slide_id: str, findings: Findings, model: Model) -> Conclusion:
    calibration, heatmap = model.manifest.calibration, findings.heatmap
    features = slide_features(heatmap)
    probabilities = calibration.probabilities(model.slide_stage.probabilities(features))
    differential = calibration.differential(probabilities)
    foci = doubtful_foci(features, differential[0], model.manifest.focus_log_odds)
    differential += [cancer for cancer in foci if cancer not in differential]
    unfamiliarity = model.familiarity.distance(findings.sample)
    reason = " ".join(doubts(findings, differential, foci, unfamiliarity, model))
    normal, benign, dcis, invasive = probabilities.tolist()
    return Conclusion(
        slide=slide_id,
        status="review" if reason else "ok",
        diagnosis=differential[0],
        p_cancer=p_cancer_of(dcis, invasive),
        p_normal=normal,
        p_benign=benign,
        p_dcis=dcis,
        p_invasive=invasive,
        unread_mm2=sum(findings.unread_mm2.values()),
        reason=reason,
        differential=differential,
        tissue_mm2=float(heatmap.areas_mm2.sum()),
        areas_mm2=areas_by_diagnosis(heatmap),
        patch_um=heatmap.patch_um,
        features=paper_features(heatmap),
        quality={f"{cause}_mm2": area for cause, area in findings.unread_mm2.items()}
        | {"unfamiliarity": unfamiliarity},
        model_hash=model.hash,
    )
