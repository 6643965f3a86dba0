import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from builders.viewer import give, marked_slide, store_slide

from lobule.errors import LobuleError
from lobule.viewer.desk import Desk
from lobule.viewer.reviews import Review, Reviews


def test_every_change_stays_in_the_history(desk, out):
    give(desk, "c-missed", "dcis", "first")
    give(desk, "c-missed", "invasive", "second")
    give(desk, "c-missed", None)
    slide = Desk(out).slide("c-missed")
    told = [(entry["diagnosis"], entry["note"]) for entry in slide["history"]]
    assert told == [(None, ""), ("invasive", "second"), ("dcis", "first")]
    assert slide["reviewed"] is None


def test_of_several_tabs_saving_at_once_only_one_succeeds(tmp_path):
    def save(note):
        return Reviews(tmp_path).add(Review("a", "f", "", "dcis", note), after=0)

    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(save, "abcdef"))
    assert sorted(outcomes) == [(False, 1)] * 5 + [(True, 1)]
    assert len(Reviews(tmp_path).history(("a", "f"))) == 1


def test_looking_writes_nothing(desk, out):
    before = set(out.rglob("*"))
    desk.worklist.state()
    desk.slide("c-missed")
    assert set(out.rglob("*")) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 2", "newer Lobule"), ("PRAGMA application_id = 7", "does not hold")],
)
def test_a_store_that_is_not_ours_to_change_is_refused(desk, out, change, message):
    give(desk, "a-agreed", "benign")
    with closing(sqlite3.connect(out / "reviews.sqlite")) as database:
        database.execute(change)
    with pytest.raises(LobuleError, match=message):
        Desk(out)


def test_a_damaged_store_is_named_and_kept(out):
    (out / "reviews.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(LobuleError, match=r"reviews\.sqlite cannot be used"):
        Desk(out)
    assert (out / "reviews.sqlite").read_bytes() == b"not a database" * 100


def test_reviews_outlive_a_run_that_redraws_the_lesions(desk, out, slides):
    give(desk, "c-missed", "invasive")
    give(desk, "c-missed", "dcis", lesion=0)
    give(desk, "c-missed", "benign", lesion=1)
    shutil.rmtree(out / "c-missed")
    store_slide(out, slides / "c-missed.svs", "dcis", {(0, 0): "dcis", (6, 2): "benign"})
    slide = desk.slide("c-missed")
    assert slide["reviewed"] == "invasive"
    assert [
        (lesion["box"][:2], lesion["earlier"], lesion["review"] and lesion["review"]["diagnosis"])
        for lesion in slide["lesions"]
    ] == [([0, 0], False, None), ([200, 600], False, "benign"), ([700, 300], True, "dcis")]


def test_a_review_never_passes_to_another_file_with_the_same_id(desk, out, tmp_path):
    give(desk, "c-missed", "invasive")
    old = desk.slide("c-missed")["fingerprint"]
    store_slide(out, marked_slide(tmp_path / "c-missed.svs", (1, 1), seed=9))
    slide = desk.slide("c-missed")
    assert (slide["reviewed"], slide["history"]) == (None, [])
    with pytest.raises(LobuleError, match="another file"):
        desk.review(Review("c-missed", old, "", "benign"), after=1)


def test_a_lesion_that_is_gone_cannot_be_labelled(desk):
    fingerprint = desk.slide("c-missed")["fingerprint"]
    with pytest.raises(LobuleError, match="redrawn"):
        desk.review(Review("c-missed", fingerprint, "", "dcis", lesion="0123"), after=0)
