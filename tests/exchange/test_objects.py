"""The three objects of a drawn slide whose lesion lies in a known place."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import shapely
from builders.archive import ORIGIN_MM, program, write_study
from builders.colour_model import pale_tissue
from builders.runs import contents_of
from builders.slides import write_tiff
from pydicom.sr.codedict import codes as dictionary
from pydicom.sr.coding import Code
from typer.testing import CliRunner

import lobule
from lobule.cli import app
from lobule.report import read_heatmap, read_result

highdicom = pytest.importorskip("highdicom")

NAMES = ("report", "lesions", "heatmap")
LESION = shapely.box(512, 256, 1024, 512)


def objects_in(folder):
    return {path.stem: pydicom.dcmread(path) for path in folder.glob("*.dcm")}


def in_pixels(points_mm):
    """Worked out by hand for the test slide, whose rows run down Y and whose columns down X."""
    x, y = np.asarray(points_mm)[:, :2].T
    return np.column_stack([ORIGIN_MM[1] - y, ORIGIN_MM[0] - x]) * 1000 + 0.5


def errors_in(path):
    done = subprocess.run([program("dciodvfy"), path], capture_output=True, check=False)
    return [line for line in done.stderr.splitlines() if line.startswith(b"Error")]


def changed_copy(out, folder, **changes):
    shutil.copytree(out, folder)
    path = folder / "core" / "result.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def exported(out, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    [slide] = lobule.export(out, folder)
    assert (slide.status, [path.stem for path in slide.files]) == ("exported", list(NAMES))
    return folder / "core"


@pytest.mark.parametrize("name", NAMES)
def test_each_object_is_valid_and_joins_the_slides_study(out, exported, name):
    result, dataset = read_result(out / "core"), objects_in(exported)[name]
    slide = pydicom.dcmread(result.source.path)
    assert (dataset.PatientName, dataset.PatientID) == ("Tëst^Pätient", "007")
    assert dataset.StudyInstanceUID == slide.StudyInstanceUID
    if name != "report":
        assert dataset.FrameOfReferenceUID == slide.FrameOfReferenceUID
        assert dataset.ContainerIdentifier == "S-1-A"
    assert dataset.DeviceSerialNumber == result.model_hash
    assert "research" in dataset.SeriesDescription
    assert errors_in(exported / f"{name}.dcm") == []


def test_the_outline_is_on_the_lesion_open_and_clockwise(exported):
    [group] = highdicom.ann.annread(exported / "lesions.dcm").get_annotation_groups()
    [ring] = group.get_graphic_data("3D")
    assert group.annotated_property_type == dictionary.DCM.InvasiveBreastCarcinoma
    assert shapely.Polygon(in_pixels(ring)).symmetric_difference(LESION).area < 1
    assert len(ring) == 4
    assert not shapely.LinearRing(ring).is_ccw
    _, [[percent, mm2]], _ = group.get_measurements()
    assert percent > 90
    assert mm2 == pytest.approx(LESION.area / 1e6, rel=0.05)


def test_the_heatmap_holds_the_probabilities_where_slim_will_draw_them(out, exported):
    segmentation = highdicom.seg.segread(exported / "heatmap.dcm")
    assert segmentation.SegmentationType == "FRACTIONAL"
    assert segmentation.DimensionOrganizationType == "TILED_SPARSE"
    measures = segmentation.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    assert measures.PixelSpacing == [0.032, 0.032]
    origin = segmentation.TotalPixelMatrixOriginSequence[0]
    centre = origin.XOffsetInSlideCoordinateSystem, origin.YOffsetInSlideCoordinateSystem
    assert in_pixels([centre])[0] == pytest.approx([16, 16])
    stored = read_heatmap(out / "core").probabilities
    assert segmentation.get_total_pixel_matrix()[::4, ::4] == pytest.approx(stored, abs=1 / 255)


def test_the_report_has_the_diagnosis_and_each_lesion(out, exported):
    result = read_result(out / "core")
    report = highdicom.sr.srread(exported / "report.dcm")
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    whole, lesion = report.content.get_planar_roi_measurement_groups()
    assert whole.finding_type == dictionary.DCM.InvasiveBreastCarcinoma
    cancer = whole.get_measurements()[0]
    assert cancer.name == dictionary.DCM.ProbabilityOfCancer
    assert cancer.value == pytest.approx(100 * result.p_cancer, abs=0.01)
    [size] = lesion.get_measurements(dictionary.SCT.LongAxis)
    assert size.value == pytest.approx(result.lesions[0].size_mm, abs=0.01)
    assert shapely.Polygon(in_pixels(lesion.roi.value)).bounds == pytest.approx(LESION.bounds, 1e-4)


def test_the_standard_codes_are_in_dicoms_dictionary():
    from lobule.exchange import codes

    used = [code for code in vars(codes).values() if isinstance(code, Code)]
    standard = [code for code in [*used, *codes.FINDINGS.values()] if code[1] in ("DCM", "SCT")]
    known = {*dictionary.DCM.concepts.values(), *dictionary.SCT.concepts.values()}
    assert {code[:2] for code in standard} <= {code[:2] for code in known}


def test_review_and_its_reason_are_in_every_object(out, exported, tmp_path):
    reason = "0.3 mm² went unread, and could hide a cancer."
    lobule.export(changed_copy(out, tmp_path / "out", status="review", reason=reason), tmp_path)
    objects = objects_in(tmp_path / "core")
    for name in NAMES:
        assert objects[name].SeriesDescription.startswith("Lobule NEEDS REVIEW")
        assert reason.encode() in (tmp_path / "core" / f"{name}.dcm").read_bytes()
        assert objects[name].SOPInstanceUID != objects_in(exported)[name].SOPInstanceUID
        assert errors_in(tmp_path / "core" / f"{name}.dcm") == []
    assert all("review" in item.SegmentLabel for item in objects["heatmap"].SegmentSequence)
    assert "review" in objects["lesions"].AnnotationGroupSequence[0].AnnotationGroupLabel
    report = highdicom.sr.srread(tmp_path / "core" / "report.dcm")
    for group in report.content.get_planar_roi_measurement_groups():
        assert "review" in [item.value.value for item in group.get_qualitative_evaluations()]


def test_a_second_export_gives_the_same_files(out, exported, tmp_path):
    lobule.export(out, tmp_path)
    assert contents_of(tmp_path / "core") == contents_of(exported)


def test_an_anonymous_normal_slide_gets_no_name_and_no_stale_outlines(exported, model, tmp_path):
    bare = dict.fromkeys(["PatientName", "PatientID", "TotalPixelMatrixOriginSequence"])
    slide = write_study(tmp_path / "core", pale_tissue(), mpp=0.93, **bare)
    lobule.diagnose(slide, tmp_path / "out", model=model)
    folder = shutil.copytree(exported, tmp_path / "dicom" / "core")
    lobule.export(tmp_path / "out", tmp_path / "dicom")
    assert set(objects_in(folder)) == {"report", "heatmap"}
    for name, dataset in objects_in(folder).items():
        assert (dataset.PatientName, dataset.PatientID) == ("", "")
        assert errors_in(folder / f"{name}.dcm") == []


def test_each_slide_that_cannot_be_exported_is_named_and_stops_no_other(model, tmp_path):
    slides, out, tissue = tmp_path / "slides", tmp_path / "out", pale_tissue(256, 256)
    write_tiff(slides / "tiff.tiff", tissue)
    write_study(slides / "blank", np.full((256, 256, 3), 243, np.uint8))
    write_study(slides / "unplaced", tissue, FrameOfReferenceUID=None)
    for name in ("good", "moved", "rescanned"):
        write_study(slides / name, tissue)
    lobule.diagnose_all(slides, out, model=model, workers=0)
    shutil.rmtree(slides / "moved")
    write_study(slides / "rescanned", tissue, PatientID="another")

    done = CliRunner().invoke(app, ["export", str(out), "--dicom", str(tmp_path / "dicom")])
    lines = dict(line.split(": ", 1) for line in done.stdout.splitlines() if line[0] != " ")
    assert done.exit_code == 1
    assert lines["good"] == "exported."
    assert lines["blank"].startswith("skipped. It has no diagnosis.")
    assert "wsidicomizer --input" in lines["tiff"]
    assert "lacks FrameOfReferenceUID" in lines["unplaced"]
    assert "no longer at" in lines["moved"]
    assert "has changed" in lines["rescanned"]
    assert [path.name for path in (tmp_path / "dicom").iterdir()] == ["good"]


def test_outlines_that_were_edited_are_not_exported_as_the_algorithms(out, tmp_path):
    path = shutil.copytree(out, tmp_path / "out") / "core" / "regions.geojson"
    path.write_bytes(path.read_bytes().replace(b"1024", b"1100"))
    [slide] = lobule.export(tmp_path / "out", tmp_path)
    assert (slide.status, slide.files) == ("failed", ())
    assert "regions.geojson" in slide.reason


def test_a_file_of_the_users_is_not_overwritten(out, tmp_path):
    (tmp_path / "core").mkdir()
    (tmp_path / "core" / "heatmap.dcm").write_bytes(b"mine")
    [slide] = lobule.export(out, tmp_path)
    assert slide.status == "failed"
    assert contents_of(tmp_path) == {"core/heatmap.dcm": b"mine"}


def test_a_folder_with_no_results_and_a_missing_extra_are_errors(out, tmp_path, monkeypatch):
    with pytest.raises(lobule.LobuleError, match="holds no results"):
        lobule.export(tmp_path, tmp_path)
    monkeypatch.setitem(sys.modules, "highdicom", None)
    with pytest.raises(lobule.LobuleError, match=r"\[dicom\]"):
        lobule.export(out, tmp_path)
