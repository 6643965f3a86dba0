"""Results with chosen answers."""

from lobule.diagnosis.result import Diagnosed, Source, Undiagnosed, p_cancer_of
from lobule.labels import DIAGNOSES


def result_of(slide_id, diagnosis, status="ok", probability=0.85, **fields):
    """With no diagnosis, give the status `failed` or `refused`."""
    fields.setdefault("settings", {"fingerprint": f"of {slide_id}"})
    if diagnosis is None:
        return Undiagnosed(slide=slide_id, status=status, **fields)
    rest = (1 - probability) / 3
    usual = {f"p_{name}": probability if name == diagnosis else rest for name in DIAGNOSES}
    path = f"/no-such-folder/{slide_id}.svs"
    usual |= {
        "unread_mm2": 0,
        "differential": [diagnosis],
        "tissue_mm2": 1,
        "areas_mm2": {diagnosis: 1},
        "patch_um": 100,
        "features": {},
        "quality": {},
        "model_hash": "",
        "lesions": [],
        "second_opinion": None,
        "source": Source(path=path, width=1000, height=1000, mpp_x=1, mpp_y=1, details={}),
    }
    fields = usual | fields
    fields.setdefault("p_cancer", p_cancer_of(fields["p_dcis"], fields["p_invasive"]))
    return Diagnosed(slide=slide_id, status=status, diagnosis=diagnosis, **fields)
