"""The four files of a validation."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Final

import jinja2

from lobule.evaluation import charts, summary
from lobule.evaluation.observations import LABELS
from lobule.evaluation.pictures import OUTLINE_COLOURS
from lobule.evaluation.records import Evaluation
from lobule.evaluation.stored import JSON
from lobule.labels import DIAGNOSES, TITLES
from lobule.report import templating
from lobule.store.files import check_replaceable, replacing_file
from lobule.tables import write_table

FORMAT: Final = "lobule-evaluation"
PAGE, FIGURES, SLIDES = "evaluation.html", "evaluation.csv", "evaluation-slides.csv"
FILES = (PAGE, JSON, FIGURES, SLIDES)
FIGURE_COLUMNS = ("level", "column", "group", "figure", "value", "low", "high", "count", "of")
SLIDE_COLUMNS = (
    *("slide", "patient", "label", "status", "diagnosis"),
    *(f"p_{diagnosis}" for diagnosis in DIAGNOSES),
    *("scored", "correct", "reason", "not_scored_because"),
)
_SIGNATURES = {
    PAGE: f'<meta name="generator" content="{FORMAT}">',
    JSON: f'"format": "{FORMAT}"',
    FIGURES: ",".join(FIGURE_COLUMNS),
    SLIDES: ",".join(SLIDE_COLUMNS),
}


def check_output(out: Path) -> None:
    """Raise if a file of the report would replace one that is not an earlier report's."""
    for name, signature in _SIGNATURES.items():
        check_replaceable(out / name, signature)


def write_outputs(
    out: Path, report: Evaluation, rows: Iterable[Mapping[str, object]], **shown: Any
) -> None:
    """`rows` hold the SLIDE_COLUMNS, and `shown` is what the page has besides the figures."""
    page = _environment().get_template("evaluation.html").render(report=report, **shown)
    stored = json.dumps(report, indent=1, allow_nan=False)
    write_table(out / SLIDES, SLIDE_COLUMNS, ([row[key] for key in SLIDE_COLUMNS] for row in rows))
    write_table(out / FIGURES, FIGURE_COLUMNS, _figure_rows(report))
    for name, text in ((JSON, stored), (PAGE, page)):
        with replacing_file(out / name) as partial:
            partial.write_text(text + "\n", encoding="utf-8", errors="replace")


def _figure_rows(report: Evaluation) -> Iterator[tuple[object, ...]]:
    parts: list[tuple[str, str, str, Any]] = [
        ("slides", "", "", report["slides"]),
        ("patches", "", "", report["patches"]),
        ("overlap", "", "", report["overlap"]),
        ("recalibration", "", "", report["recalibration"]),
    ]
    for column, groups in report["by"].items():
        for group, levels in groups.items():
            parts += [(level, column, group, scores) for level, scores in levels.items()]
    for column, comparison in report["readers"].items():
        parts.append(("readers", column, "", comparison))
    for pair in report["agreement"]:
        parts.append(("agreement", pair["first"], pair["second"] or "(model)", pair))
    for row in report["classifiers"]:
        parts.append(("classifiers", "", row["classifier"], row))
    for *place, scores in parts:
        for name, found in _figures(scores or {}):
            yield (*place, name, *map(found.get, FIGURE_COLUMNS[4:]))


def _figures(
    scores: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Every figure and count, named by its path in the JSON; curves are left to the JSON."""
    for name, found in scores.items():
        if isinstance(found, dict) and "value" in found:
            yield prefix + name, found
        elif isinstance(found, dict):
            yield from _figures(found, f"{prefix}{name}.")
        elif isinstance(found, int | float) and not isinstance(found, bool):
            yield prefix + name, {"value": found}


def _environment() -> jinja2.Environment:
    folders = [Path(file).with_name("templates") for file in (__file__, templating.__file__)]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders, encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=summary.number,
        whose=summary.whose,
        percent=templating.percent,
        area=templating.area,
        data_uri=templating.data_uri,
        title_of=TITLES.__getitem__,
    )
    environment.globals.update(
        DIAGNOSES=DIAGNOSES, LABELS=LABELS, COLOURS=OUTLINE_COLOURS, charts=charts, summary=summary
    )
    return environment
