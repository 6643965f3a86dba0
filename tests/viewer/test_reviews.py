import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from builders.viewer import give, marked_slide, store_slide

from lobule.errors import LobuleError
from lobule.reviews import Review, Reviews
from lobule.viewer.session import ReadingSession


def test_every_change_stays_in_the_history(session, out):
    give(session, "c-missed", "dcis", "first")
    give(session, "c-missed", "invasive", "second")
    give(session, "c-missed", None)
    slide = ReadingSession(out).slide("c-missed")
    told = [(entry["diagnosis"], entry["note"]) for entry in slide["history"]]
    assert told == [(None, ""), ("invasive", "second"), ("dcis", "first")]
    assert slide["case"]["reviewed"] is None


def test_of_several_tabs_saving_at_once_only_one_succeeds(tmp_path):
    def save(note):
        return Reviews(tmp_path).add(Review("a", "f", "", "dcis", note), after=0)

    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(save, "abcdef"))
    assert sorted(outcomes) == [(False, 1)] * 5 + [(True, 1)]
    assert len(Reviews(tmp_path).history().of_slide(("a", "f"))) == 1


def test_a_read_only_folder_can_be_looked_through(session, out, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)  # permissions do not bind root
    before = set(out.rglob("*"))
    assert session.worklist.state()["rows"]
    assert session.slide("c-missed")["lesions"]
    assert set(out.rglob("*")) == before


def test_reviews_of_format_1_are_read_in_place_and_migrated_by_a_write(tmp_path):
    stored = Path(__file__).parents[1] / "stored/1/out/reviews.sqlite"
    path = Path(shutil.copy(stored, tmp_path))
    with closing(sqlite3.connect(path)) as database, database:
        (reader,) = database.execute("SELECT reader FROM reviews").fetchone()
        database.execute(  # which format 1 took for another reader's blind answer
            "INSERT INTO reviews SELECT 3, time, slide, fingerprint, upper(reader), 'invasive', "
            "'', '', '', 1, model_diagnosis, model_hash FROM reviews WHERE number = 1"
        )
    content = path.read_bytes()
    before = Reviews(tmp_path).history().of_slide(("dark", "f0"))
    assert [review.blind for review in before if not review.lesion] == [True, False]
    assert Reviews(tmp_path).shown_to(reader) == {"f0"}
    assert path.read_bytes() == content

    assert Reviews(tmp_path).add(Review("dark", "f0", reader, "b3"), after=3) == (True, 4)
    reviews = Reviews(tmp_path)
    assert reviews.history().of_slide(("dark", "f0"))[:3] == before
    assert reviews.is_blind("First")
    assert reviews.places() == {"f0": Path("/moved/dark.tif")}


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 3", "newer Lobule"), ("PRAGMA application_id = 7", "does not hold")],
)
def test_a_store_that_is_not_ours_to_change_is_refused(session, out, change, message):
    give(session, "a-agreed", "benign")
    with closing(sqlite3.connect(out / "reviews.sqlite")) as database:
        database.execute(change)
    with pytest.raises(LobuleError, match=message):
        ReadingSession(out)


def test_a_damaged_store_is_named_and_kept(out):
    (out / "reviews.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(LobuleError, match=r"reviews\.sqlite cannot be used"):
        ReadingSession(out)
    assert (out / "reviews.sqlite").read_bytes() == b"not a database" * 100


def test_reviews_outlive_a_run_that_redraws_the_lesions(session, out, slides):
    give(session, "c-missed", "invasive")
    give(session, "c-missed", "dcis", lesion=0)
    give(session, "c-missed", "benign", lesion=1)
    shutil.rmtree(out / "c-missed")
    store_slide(out, slides / "c-missed.svs", "dcis", {(0, 0): "dcis", (6, 2): "benign"})
    slide = session.slide("c-missed")
    assert slide["case"]["reviewed"] == "invasive"
    assert [
        (lesion["box"][:2], lesion["earlier"], lesion["review"] and lesion["review"]["diagnosis"])
        for lesion in slide["lesions"]
    ] == [([0, 0], False, None), ([200, 600], False, "benign"), ([700, 300], True, "dcis")]


def test_a_review_never_passes_to_another_file_with_the_same_id(session, out, tmp_path):
    give(session, "c-missed", "invasive")
    old = session.slide("c-missed")["fingerprint"]
    store_slide(out, marked_slide(tmp_path / "c-missed.svs", (1, 1), seed=9))
    slide = session.slide("c-missed")
    assert (slide["case"]["reviewed"], slide["history"]) == (None, [])
    with pytest.raises(LobuleError, match="another file"):
        session.review(Review("c-missed", old, "", "benign"), after=1)


def test_a_lesion_that_is_gone_cannot_be_labelled(session):
    fingerprint = session.slide("c-missed")["fingerprint"]
    with pytest.raises(LobuleError, match="redrawn"):
        session.review(Review("c-missed", fingerprint, "", "dcis", lesion="0123"), after=0)
