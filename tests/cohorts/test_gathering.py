import os
import pickle
import sys
import unicodedata

import pytest

from lobule.cohorts import CohortError, folder_name, gather_rows, read_cohort
from lobule.errors import LobuleError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")
    return [folder / name for name in names]


def table(folder, text, name="cohort.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def ids(cases):
    return [case.id for case in cases]


def test_files_folders_and_tables_in_the_order_given(tmp_path):
    touch(tmp_path, "z.svs", "folder/b.png", "folder/deep/a.tif", "folder/notes.pdf")
    listed = table(tmp_path, "slide,mpp\nt1.png,0.5\nt2.png,\n")
    cases = gather_rows([tmp_path / "z.svs", str(tmp_path / "folder"), listed, "gone.svs"], 0.25)
    assert ids(cases) == ["z", "b", "a", "t1", "t2", "gone"]
    assert [case.mpp for case in cases] == [0.25, 0.25, 0.25, 0.5, 0.25, 0.25]
    assert all(case.slide.is_absolute() for case in cases)


def test_ids_stay_whole_text(tmp_path):
    names = ["007.svs", "1.2.3.svs", "Müller 01.png", "1e5.tif", "1.2.840.99", "+1.svs", "-5.svs"]
    expected = ["007", "1.2.3", "Müller 01", "1e5", "1.2.840.99", "+1", "-5"]
    assert ids(gather_rows(touch(tmp_path, *names))) == expected
    assert ids(gather_rows(table(tmp_path, "\n".join(["slide", *names])))) == expected


def test_a_link_keeps_its_own_name(tmp_path):
    (target,) = touch(tmp_path, "store/0f3a.svs")
    (tmp_path / "biopsy.svs").symlink_to(target)
    assert ids(gather_rows([tmp_path / "biopsy.svs", target])) == ["biopsy", "0f3a"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_that_is_not_utf8_gives_an_id_that_can_be_written():
    assert ids(gather_rows(os.fsdecode(b"M\xfcller.svs"))) == ["M\ufffdller"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("a/1.svs", "b/1.svs", "b/2.svs"), ["a_1", "b_1", "2"]),
        (("x.svs", "x.png"), ["x_svs", "x_png"]),
        (("a/Case.svs", "b/CASE.svs"), ["a_Case", "b_CASE"]),
        (("p/HE/A1.svs", "q/HE/A1.svs", "r/A1.svs"), ["p_HE_A1", "q_HE_A1", "r_A1"]),
        (("a/1.svs", "b/1.svs", "a_1.svs"), [None, "b_1", "a_1"]),
        (("a/Müller.svs", unicodedata.normalize("NFD", "b/Müller.svs")), ["a_Müller", None]),
    ],
)
def test_folders_tell_repeated_names_apart(names, expected):
    found = ids(gather_rows(names))
    assert len(set(found)) == len(names)
    assert [name and got for name, got in zip(expected, found, strict=True)] == expected


def test_names_that_nothing_tells_apart_clash():
    with pytest.raises(CohortError, match="clashes"):
        gather_rows(["a/x.svs", "a/X.svs"])


def listing(out, **slides):
    (out / ".lobule").mkdir(parents=True)
    rows = "".join(f"{path},{name},,,,,\n" for name, path in slides.items())
    return table(out, "slide,id,label,patient,site,fold,mpp\n" + rows)


def test_an_id_never_changes_when_slides_are_added(tmp_path):
    first, second, copy = touch(tmp_path, "a/A1.svs", "b/A1.svs", "copy/A1.svs")
    second.write_bytes(b"another slide")
    listing(out := tmp_path / "out", A1=first)
    assert ids(gather_rows([second, first], out=out)) == ["b_A1", "A1"]
    assert ids(gather_rows([second], out=out)) == ["b_A1"]
    assert ids(gather_rows([copy], out=out)) == ["A1"]


def test_a_table_gives_ids_and_cases(tmp_path):
    text = "slide,id,case,label\na/A1.svs,+1,S24/7,B3 - ADH\nb/A1.svs,S24/7 A,S24/7,\nc.svs,,,\n"
    rows = gather_rows(table(tmp_path, text))
    assert ids(rows) == ["+1", "S24/7 A", "c"]
    assert folder_name(rows[1].id) == "S24_7 A"
    assert [row.case for row in rows] == [row.patient for row in rows] == ["S24/7", "S24/7", None]
    assert (rows[0].label, rows[0].column("label")) == (None, "B3 - ADH")


def test_a_folder_stands_for_its_cohort_table(tmp_path, caplog):
    touch(tmp_path, "a.png", "b.png")
    table(tmp_path, "slide,mpp\na.png,0.5\n")
    assert [(row.id, row.mpp) for row in gather_rows(tmp_path)] == [("a", 0.5)]
    assert "does not list b.png" in caplog.text


def test_results_among_the_slides_hide_no_new_slide(tmp_path):
    first, _ = touch(tmp_path, "a.png", "b.png")
    listing(tmp_path, a=first)
    assert ids(gather_rows(tmp_path)) == ["a", "b"]


@pytest.mark.parametrize(
    "name", ["", ".", "..", "x.", "x ", "Summary.CSV", "evaluation.html", ".lobule", "NUL", "com1"]
)
def test_an_id_that_cannot_be_a_folder_gets_an_underscore(name):
    assert folder_name(name) == f"{name}_"


@pytest.mark.parametrize("name", ["007", "summary", "1.2.3", "control", ".hidden"])
def test_any_other_id_is_its_folder(name):
    assert folder_name(name) == name


def test_everything_in_a_folder_as_the_shell_expands_it(tmp_path):
    touch(tmp_path, "a.svs", "a.xml", "b.mrxs", "b/Data0000.dat", "c.png", "notes.txt")
    table(tmp_path, "slide,label\nc.png,dcis\n")
    cases = gather_rows([*sorted(tmp_path.iterdir()), tmp_path / "a.svs"])
    assert [(c.id, c.label) for c in cases] == [
        ("a", None),
        ("b", None),
        ("c", "dcis"),
        ("notes", None),
    ]


def test_nothing_to_diagnose(tmp_path):
    with pytest.raises(CohortError, match="no slides"):
        gather_rows(tmp_path)


@pytest.mark.parametrize("mpp", [0, -1, float("nan"), float("inf")])
def test_a_scale_must_be_positive(mpp):
    with pytest.raises(CohortError, match="not a scale"):
        gather_rows("a.png", mpp)


def test_an_unknown_label_stops_training_but_not_diagnosis(tmp_path):
    listed = table(tmp_path, "slide,label\na.png,ADH\nb.png,ADH\nc.png,LCIS\n")
    assert [case.label for case in gather_rows(listed)] == [None] * 3
    with pytest.raises(CohortError, match=r"row 2 and 3, column 'label': unknown label 'ADH'"):
        read_cohort(listed)
    mapped = read_cohort(listed, labels={"adh": "benign", "LCIS": "skip"})
    assert [case.label for case in mapped] == ["benign", "benign", None]


@pytest.mark.parametrize(
    "text",
    [
        "slide,label,patient,fold,mpp,annotations\nin/a.svs,dcis,007,1,0.499,a.xml\nb.png,,,,,\n",
        "\ufeffMy cohort\r\n\r\nMPP;Fold;Patient ID;LABEL; Slide ;Annotations\r\n"
        "0,499;1,0;007;In situ;in\\a.svs;a.xml\r\n;;;;;\r\n;;;;b.png;\r\n",
        '"","slide","label","patient","fold","mpp","annotations"\r'
        '"1","in/a.svs","DCIS","007",1,0.499,"a.xml"\r"2","b.png",NA,NA,NA,NA,NA\r',
    ],
)
def test_tables_as_excel_and_r_save_them(tmp_path, text):
    found = [
        (case.slide, case.label, case.patient, case.fold, case.mpp, case.annotations)
        for case in read_cohort(table(tmp_path, text))
    ]
    assert found == [
        (tmp_path / "in/a.svs", "dcis", "007", 1, 0.499, tmp_path / "a.xml"),
        (tmp_path / "b.png", None, None, None, None, None),
    ]


def test_excels_tab_separated_text_is_a_table(tmp_path):
    listed = table(tmp_path, "slide\tStain Kind\na.png\tfrozen\n", "cohort.txt")
    assert gather_rows(listed)[0].column("stain_kind") == "frozen"


def test_named_folds_are_numbered_after_numbered_ones(tmp_path):
    listed = table(tmp_path, "slide,fold\na.png,Test\nb.png,3\nc.png,train\nd.png,test\n")
    assert [case.fold for case in read_cohort(listed)] == [4, 3, 5, 4]


def test_every_faulty_cell_is_named_at_once(tmp_path):
    listed = table(
        tmp_path, "slide,label,mpp\n,dcis,1\na.png,dcis,40x\nb.png,bad,0\nb.png,dcis,1\n"
    )
    with pytest.raises(CohortError) as raised:
        read_cohort(listed)
    places = [
        "row 2, column 'slide'",
        "row 3, column 'mpp'",
        "row 4, column 'mpp'",
        "'bad'",
        "twice",
    ]
    assert len(raised.value.problems) == len(places)
    assert all(place in str(raised.value) for place in places)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"), [("stain,label\na.png,dcis\n", "'slide'"), ("slide,label\n", "no rows")]
)
def test_tables_without_slides(tmp_path, text, cause):
    with pytest.raises(LobuleError, match=cause):
        gather_rows(table(tmp_path, text))
