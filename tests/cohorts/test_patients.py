import shutil
from pathlib import Path

import pytest
from builders.slides import draw_tissue, write_image
from PIL import Image

from lobule.cohorts import CohortRow, find_seen, fingerprint, read_cohort, record_training


def named(patient, site=None, name="new"):
    return CohortRow(name, Path(f"{name}.svs"), patient=patient, site=site)


def test_a_fingerprint_follows_content_not_names(tmp_path):
    (tmp_path / "a").write_bytes(b"one")
    before = fingerprint(tmp_path / "a")
    assert fingerprint(shutil.copy(tmp_path / "a", tmp_path / "b")) == before
    (tmp_path / "a").write_bytes(b"three")
    assert fingerprint(tmp_path / "a") != before


def test_a_huge_file_is_sampled_to_its_last_byte(tmp_path):
    for name in "ab":
        with (tmp_path / name).open("wb") as file:
            file.seek(2**26)
            file.write(name.encode())
    assert fingerprint(tmp_path / "a") != fingerprint(tmp_path / "b")


def test_a_fingerprint_covers_companion_files(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / f"{name}.mrxs").write_bytes(b"the same preview")
        (tmp_path / name / "Slidedat.ini").write_bytes(b"FILE_0 = Data0000.dat")
        (tmp_path / name / "Data0000.dat").write_bytes(name.encode())
    assert fingerprint(tmp_path / "a.mrxs") != fingerprint(tmp_path / "b.mrxs")


@pytest.mark.parametrize(
    ("trained", "evaluated", "same"),
    [
        (("p11", None), ("P11", None), True),
        (("p11", "Oslo"), ("p11", "oslo"), True),
        (("p11", "Oslo"), ("p11", None), True),
        (("p11", None), ("p11", "Lima"), True),
        (("p11", "Oslo"), ("p11", "Lima"), False),
        (("1", "Oslo"), ("1", "Lima"), False),
        (("TCGA-A7-A0D9", "Oslo"), ("TCGA-A7-A0D9", "Lima"), True),
        (("p11", None), ("p12", None), False),
        ((None, None), (None, None), False),
    ],
)
def test_when_one_name_is_one_patient(trained, evaluated, same):
    assert bool(find_seen([named(*evaluated)], *record_training([named(*trained)]))) == same


def test_a_model_holds_no_names():
    assert "smith" not in str(record_training([named("Smith", "Smith Clinic")])).lower()


def test_a_shipped_models_names_exclude_nobody_but_its_slides_do(tmp_path):
    slides = [
        write_image(tmp_path / f"{n}.png", draw_tissue(320, 256, 2, seed=n)) for n in range(3)
    ]
    record = record_training([CohortRow("a", slides[0], patient="p11")], names=False)
    Image.open(slides[0]).resize((480, 384)).save(tmp_path / "resaved.jpg", quality=80)
    cases = [
        CohortRow("renamed", Path(shutil.copy(slides[0], tmp_path / "renamed.png")), patient="x"),
        CohortRow("resaved", tmp_path / "resaved.jpg"),
        CohortRow("sibling", slides[1], patient="X"),
        CohortRow("namesake", slides[2], patient="p11"),
    ]
    seen = find_seen(cases, *record)
    assert set(seen) == {"renamed", "resaved", "sibling"}
    assert "renamed" in seen["sibling"]


def test_plain_images_are_not_taken_for_each_other(tmp_path):
    for name, colour in (("a", "pink"), ("b", "purple")):
        Image.new("RGB", (300, 300), colour).save(tmp_path / f"{name}.png")
    record = record_training([CohortRow("a", tmp_path / "a.png")])
    assert find_seen([CohortRow("b", tmp_path / "b.png")], *record) == {}


def test_real_fields_are_known_at_their_original_size_and_no_others(data, tmp_path):
    cases = read_cohort(data / "bach")
    record = record_training(cases[::2], names=False)
    Image.open(cases[0].slide).resize((2048, 1536)).save(tmp_path / "original.tif")
    assert find_seen([CohortRow("original", tmp_path / "original.tif")], *record)
    assert find_seen(cases[1::2], *record) == {}
