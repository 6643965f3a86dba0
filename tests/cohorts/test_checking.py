import shutil

import pytest
from builders.slides import draw_tissue, on_glass, write_image
from shapely import box

from lobule.cohorts import CohortError, assign_folds, load_cohort
from lobule.labels import DIAGNOSES
from lobule.outlines import Outline, write_asap

SOUND = [f"{n}.png,{label},p{n},," for n, label in enumerate(DIAGNOSES * 2)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for n in range(9):
        write_image(folder / f"{n}.png", on_glass(draw_tissue(200, 200, 2, seed=n), 400, 200, 0, 0))
    write_image(folder / "glass.png", on_glass(draw_tissue(8, 8)[:0], 200, 200, 0, 0))
    (folder / "empty.svs").touch()
    shutil.copy(folder / "0.png", folder / "copy.png")
    write_asap(folder / "dcis.xml", [Outline("dcis", box(0, 0, 150, 150))])
    write_asap(folder / "tumor.xml", [Outline("Tumor", box(0, 0, 150, 150))])
    write_asap(folder / "off.xml", [Outline("dcis", box(300, 0, 400, 150))])
    return folder


def load(folder, rows, **options):
    (folder / "c.csv").write_text(
        "\n".join(["slide,label,patient,fold,annotations", *rows]), "utf-8"
    )
    return load_cohort(folder / "c.csv", mpp=2, **options)


def problems(folder, rows, **options):
    with pytest.raises(CohortError) as raised:
        load(folder, rows, **options)
    return raised.value.problems


def test_a_sound_cohort_has_each_class_in_two_folds(folder):
    cases = load(folder, [*SOUND, "unlabelled.svs,,,,"])[:8]
    assert len(set(zip((case.label for case in cases), assign_folds(cases), strict=True))) == 8


def test_outlines_can_supply_a_class(folder):
    rows = [*SOUND[:6], SOUND[7], "8.png,,p8,,tumor.xml"]
    assert load(folder, rows, labels={"Tumor": "dcis"})[-1].outlined == {"dcis"}


def test_all_problems_come_at_once(folder):
    rows = [
        "0.png,normal,p,0,",
        "1.png,benign,p,1,dcis.xml",
        "2.png,atypia,,,",
        "3.png,dcis,,,off.xml",
        "gone.svs,normal,,,tumor.xml",
        "empty.svs,benign,,,",
        "glass.png,normal,,,",
    ]
    expected = [
        "unknown label 'atypia'",
        "labelled benign but has outlines of dcis",
        "miss the tissue",
        "unknown label 'Tumor'",
        "Slide gone.svs",
        "Slide empty.svs",
        "Slide glass.png",
        "Patient 'p' is in folds 0 and 1",
        "invasive is missing",
    ]
    found = problems(folder, rows)
    assert len(found) == len(expected)
    assert all(part in problem for part, problem in zip(expected, found, strict=True))


def test_one_patient_only(folder):
    (problem,) = problems(folder, [f"{n}.png,{label},p,," for n, label in enumerate(DIAGNOSES)])
    assert "one patient" in problem


def test_a_class_from_one_patient(folder):
    (problem,) = problems(folder, SOUND[:7])
    assert "invasive comes from one patient only" in problem


def test_a_class_in_one_given_fold(folder):
    folds = [0, 0, 0, 0, 1, 1, 1, 0]
    (problem,) = problems(folder, [f"{r[:-1]}{f}," for r, f in zip(SOUND, folds, strict=True)])
    assert "invasive is only in fold 0" in problem


def test_copies_with_different_labels(folder):
    (problem,) = problems(folder, [*SOUND, "copy.png,dcis,,,"])
    assert "0 and copy are copies" in problem


def test_an_evaluation_takes_unreadable_slides_but_not_faulty_outlines(folder):
    rows = ["gone.svs,dcis,,,dcis.xml", "glass.png,benign,,,"]
    assert len(load(folder, rows, training=False)) == 2
    (problem,) = problems(folder, [*rows, "3.png,,,,off.xml"], training=False)
    assert "miss the tissue" in problem
    (problem,) = problems(folder, ["3.png,,,,"], training=False)
    assert "No slide has a known label" in problem
