"""The tables and commands that open the page on training, on slides assembled from real fields."""

import csv
import json
import re
import runpy
from pathlib import Path

from lobule.report import read_heatmap, read_result

PAGE = (Path(__file__).parents[2] / "docs/train.md").read_text(encoding="utf-8")
TUTORIAL = PAGE.partition("\n## ")[0]
SIZE = (4 * 4096, 5 * 3072)  # at which a row of patches holds only a sliver of the tissue


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorial_runs(shared, data, tmp_path, run_lobule):
    make_slide = runpy.run_path(shared / "tools/make_slide.py")["make_slide"]
    fields = {folder.name: sorted(folder.glob("*.jpg")) for folder in (data / "bach").iterdir()}
    (tmp_path / "slides").mkdir()
    for name, table in zip(("training.csv", "test.csv"), blocks("csv"), strict=True):
        (tmp_path / name).write_text(table, encoding="utf-8")
        for row in csv.DictReader(table.splitlines()):
            chosen = [fields[row["label"]].pop(0), fields["normal"].pop(0)]
            make_slide(tmp_path / row["slide"], chosen, 0.56, SIZE)

    (commands,) = blocks("sh")
    for command in commands.splitlines():
        done = run_lobule(*command.split()[1:], cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    report = json.loads((tmp_path / "evaluated/evaluation.json").read_bytes())
    assert report["cohort"]["scored"] == 4
    assert report["patches"]["accuracy"]["value"] > 0.6
    assert (list(report["by"]), list(report["readers"])) == (["section"], ["reader_1"])
    result = read_result(tmp_path / "out/s12")
    assert (result.diagnosis, result.status) == ("invasive", "review")
    heatmap = read_heatmap(tmp_path / "out/s12")
    nearly_glass = heatmap.probabilities[heatmap.read & (heatmap.tissue < 0.05)]
    assert len(nearly_glass) > 10
    assert (nearly_glass.argmax(axis=-1) == 0).mean() > 0.9
