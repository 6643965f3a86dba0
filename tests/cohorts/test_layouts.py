import openpyxl
import pytest
from PIL import Image

from lobule.cohorts import CohortError, read_cohort


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def facts(cases, *names):
    return {case.id: tuple(getattr(case, name) for name in names) for case in cases}


def test_breakhis(tmp_path):
    top = "BreaKHis_v1/histology_slides/breast"
    touch(
        tmp_path,
        f"{top}/benign/SOB/adenosis/SOB_B_A_14-22549AB/40X/SOB_B_A-14-22549AB-40-001.png",
        f"{top}/benign/SOB/adenosis/SOB_B_A_14-22549CD/400X/SOB_B_A-14-22549CD-400-002.png",
        f"{top}/malignant/SOB/ductal_carcinoma/SOB_M_DC_14-2523/100X/SOB_M_DC-14-2523-100-010.png",
    )
    cases = read_cohort(tmp_path)
    assert list(facts(cases, "label", "patient", "mpp").values()) == [
        ("benign", "14-22549", 2.0),
        ("benign", "14-22549", 0.2),
        ("malignant", "14-2523", 0.8),
    ]
    assert [case.column("magnification") for case in cases] == ["40", "400", "100"]


def test_real_breakhis_names_say_what_its_table_says(data, tmp_path):
    listed = read_cohort(data / "breakhis")
    touch(tmp_path, *(case.slide.name for case in listed))
    names = ("label", "patient", "mpp")
    assert facts(read_cohort(tmp_path), *names) == facts(listed, *names)


def bach(folder, size):
    for name in ("Normal/n001", "Benign/b020", "InSitu/is021", "Invasive/iv100"):
        touch(folder, f"Photos/{name}.tif")
        Image.new("1", size).save(folder / f"Photos/{name}.tif", compression="group4")


def test_bach(tmp_path):
    top = tmp_path / "ICIAR2018_BACH_Challenge"
    bach(top, (2048, 1536))
    touch(top, "WSI/A01.svs", "WSI/A01.xml", "WSI/01.svs", "WSI/thumbnails/A01_thumb.png")
    assert facts(read_cohort(tmp_path), "label", "fold", "mpp", "annotations") == {
        "n001": ("normal", 0, 0.42, None),
        "b020": ("benign", 0, 0.42, None),
        "is021": ("dcis", 1, 0.42, None),
        "iv100": ("invasive", 4, 0.42, None),
        "A01": (None, None, 0.467, top / "WSI/A01.xml"),
    }


def test_resized_bach_fields_are_not_given_bachs_scale(tmp_path):
    bach(tmp_path, (1024, 768))
    assert facts(read_cohort(tmp_path / "Photos"), "label", "mpp")["is021"] == ("dcis", None)


def test_bracs(tmp_path):
    touch(
        tmp_path,
        "BRACS_WSI/train/Group_MT/Type_IC/BRACS_264.svs",
        "BRACS_WSI/test/Group_AT/Type_ADH/BRACS_300.svs",
        "BRACS_RoI/latest_version/train/5_DCIS/BRACS_264_DCIS_1.png",
        "BRACS_RoI/latest_version/val/0_N/BRACS_265_N_12.png",
        "BRACS_RoI/previous_versions/Version1_MedIA/Images/train/0_N/BRACS_265_N_12.png",
    )
    with pytest.raises(CohortError, match=r"BRACS\.xlsx"):
        read_cohort(tmp_path)
    workbook = openpyxl.Workbook()
    workbook.active.append(["WSI Filename", "Patient Id", "RoI ", "WSI label", "Set"])
    for slide, patient in ((264, 30), (265, 30), (300, 31)):
        workbook.active.append([f"BRACS_{slide}", patient, 1, "IC", "Training"])
    workbook.create_sheet("WSI_with_RoI_Distribution").append(["WSI Filename", "N", "PB"])
    workbook.save(tmp_path / "BRACS.xlsx")
    assert facts(read_cohort(tmp_path), "label", "patient", "mpp") == {
        "BRACS_264": ("invasive", "BRACS patient 30", None),
        "BRACS_300": ("benign", "BRACS patient 31", None),
        "BRACS_264_DCIS_1": ("dcis", "BRACS patient 30", 0.25),
        "BRACS_265_N_12": ("normal", "BRACS patient 30", 0.25),
    }
    assert read_cohort(tmp_path / "BRACS_WSI/test", labels={"ADH": "skip"})[0].label is None


def test_folders_named_for_classes(tmp_path):
    touch(tmp_path, "DCIS/a.svs", "IDC/Smith/b.svs", "atypia/c.svs")
    with pytest.raises(CohortError, match='--label "atypia=LABEL"'):
        read_cohort(tmp_path)
    assert facts(read_cohort(tmp_path, labels={"atypia": "skip"}), "label", "patient") == {
        "a": ("dcis", None),
        "b": ("invasive", "Smith"),
    }


def test_a_folder_of_no_known_layout(tmp_path):
    touch(tmp_path, "a.svs")
    with pytest.raises(CohortError, match="Give a table"):
        read_cohort(tmp_path)
