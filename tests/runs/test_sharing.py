"""Commands share an output folder, and a new one takes a few lines."""

import json
from dataclasses import dataclass
from functools import partial

import pytest
from builders.colour_model import write_colour_model
from builders.runs import assert_sound, contents_of, identity_of, rows_of

from lobule.cohorts import gather_rows
from lobule.runner.command import SlideCommand
from lobule.runner.commands import run_command
from lobule.store.formats import Format, SlideRecord


@pytest.fixture
def slide(slide):
    return partial(slide, mpp=0.75)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Dark tissue is DCIS, so that its diagnosis writes a nuclei.geojson too."""
    return write_colour_model(tmp_path_factory.mktemp("model"), lesion=2)


def test_nuclei_and_diagnose_share_a_folder_in_either_order(run, measure, slide, out, tmp_path):
    path = slide("a", dark=True)
    run(path)
    assert (out / "a" / "nuclei.geojson").exists()
    measure(path)
    measure(path, out=tmp_path / "other")
    outlines = (tmp_path / "other" / "a" / "nuclei.geojson").read_bytes()
    run(path, out=tmp_path / "other")
    assert contents_of(out) == contents_of(tmp_path / "other")
    assert (out / "a" / "nuclei.geojson").read_bytes() == outlines
    assert not list(out.rglob("*changed*.geojson"))
    row = rows_of(out)["a"]
    assert (row["diagnosis"], row["nuclei_status"]) == ("dcis", "ok")
    assert int(row["nuclei"]) > 20
    assert_sound(out)

    identities = [identity_of(out / "a", name) for name in ("result.json", "nuclei.json")]
    run(path)
    measure(path)
    assert [identity_of(out / "a", name) for name in ("result.json", "nuclei.json")] == identities


def test_a_slide_that_was_only_measured_has_no_status_among_diagnoses(run, measure, slide, out):
    run(slide("a"))
    measure(slide("b"))
    row = rows_of(out)["b"]
    assert (row["status"], row["diagnosis"], row["nuclei_status"]) == ("", "", "ok")


def test_a_rescan_leaves_no_nuclei_of_the_old_scan_on_show(run, measure, slide, out):
    measure(slide("a"), slide("b", seed=1))
    old, other = contents_of(out / "a"), rows_of(out, "features.csv")["b"]
    run(slide("a", seed=2))
    assert not (out / "a" / "nuclei.geojson").exists()
    assert contents_of(out / "a" / "earlier") == old
    assert rows_of(out, "features.csv") == {"b": other}
    assert rows_of(out)["a"]["nuclei"] == ""


def test_a_rescan_leaves_no_diagnosis_of_the_old_scan_on_show(run, measure, slide, out):
    run(slide("a"))
    measure(slide("a", dark=True))
    assert not (out / "a" / "report.html").exists()
    assert (out / "a" / "earlier" / "report.html").exists()
    assert not rows_of(out)["a"].get("diagnosis")


def test_nuclei_that_were_copied_in_do_not_outlast_their_scan(run, slide, out):
    run(slide("a"))
    (out / "a" / "nuclei.geojson").write_bytes(b"copied")
    run(slide("a", seed=1))
    assert not (out / "a" / "nuclei.geojson").exists()
    assert (out / "a" / "changed-1-nuclei.geojson").read_bytes() == b"copied"


class Size(SlideRecord):
    width: int | None = None


@dataclass(frozen=True)
class MeasureSize(SlideCommand):
    name, activity, record_file, columns = "size", "Measuring", "size.json", ("width",)
    format = Format(Size.model_validate, "Measure it again.")

    def settings(self, row):
        return {}

    def process(self, job):
        (job.folder / "print.txt").write_text(job.fingerprint, encoding="utf-8")
        with job.row.open() as slide:
            return Size(slide=job.row.id, status="ok", width=slide.width)

    def links(self, row):
        return {"print.txt": f"embeddings/{row.id}.txt"}


def test_a_new_command_resumes_and_its_links_are_never_stale(run, slide, out, tmp_path):
    rows, link = gather_rows([slide("a"), tmp_path / "absent.svs"]), out / "embeddings" / "a.txt"
    records = run_command(MeasureSize(), rows, out, workers=0)
    assert [(size.status, size.width) for size in records] == [("ok", 512), ("failed", None)]
    assert rows_of(out)["a"]["width"] == "512"
    first, identity = link.read_bytes(), identity_of(out / "a", "size.json")
    link.unlink()
    run_command(MeasureSize(), rows, out, workers=0)
    assert (link.read_bytes(), identity_of(out / "a", "size.json")) == (first, identity)

    run(slide("a", seed=1))
    assert not link.exists()
    link.write_bytes(b"mine")
    run_command(MeasureSize(), rows, out, workers=0)
    assert link.read_bytes() not in (first, b"mine")
    assert link.with_name("changed-1-a.txt").read_bytes() == b"mine"
    assert rows_of(out)["a"]["size_width"] == "512"


def test_a_receipt_cannot_cost_a_file_outside_the_folder(run, slide, out, tmp_path):
    run(slide("a"))
    (mine := tmp_path / "mine.html").write_bytes((out / "a" / "report.html").read_bytes())
    receipt = json.loads((out / "a" / "receipt.json").read_bytes())
    receipt["links"] = {"report.html": "../mine.html"}
    (out / "a" / "receipt.json").write_text(json.dumps(receipt), encoding="utf-8")
    assert run(slide("a", dark=True))[0].diagnosis == "dcis"
    assert mine.exists()
