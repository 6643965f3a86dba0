"""The paper's Tables 1 to 3 and Figure 2, with our figures beside the published ones."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from lobule.cafe.cases import Cases, read_cases
from lobule.cafe.defaults import ACTIVE_FEATURES
from lobule.cafe.estimators import ActiveFeatures
from lobule.cafe.parallel import in_parallel
from lobule.cafe.study.curves import RocCurve, plot_rocs
from lobule.cafe.study.report import Record, Study, Summary, check_study_folder
from lobule.cafe.study.script import MGH_CASES, run_script
from lobule.cafe.study.trials import (
    AS_TRAINED,
    C_SCORE,
    DONG,
    SWITCHED,
    TITLES,
    V_SCORE,
    Effort,
    Entry,
    Scored,
    cross_validation,
    held_out,
    run_trials,
)
from lobule.progress import Progress, silent
from lobule.tables import TableError, read_table

_KIND = "lobule-cafe-reproduce"
_FILES = ("table1.csv", "table2.csv", "table3.csv", "seeds.csv", "figure2.png")
_THEIR_PREDICTIONS = "predictions-CAFE-Validation.csv"
_SCRIPTED = ("l1", "early-stopping", "cafe")  # in the order of ScriptScores
_COHORT_WIDE = {
    "early-stopping": "cohort-wide: features scaled over both hospitals",
    "cafe": "cohort-wide: members rescaled over the test cases",
}
_REMARKS = {DONG: "Dong et al.'s model", AS_TRAINED: "one case at a time, as `train` fits it"}


class _Cell(NamedTuple):
    entry: Entry
    score: str
    paper: float | None  # None where the paper has no figure


def _published() -> dict[str, list[_Cell]]:
    table1 = {
        "l1": (0.931, 0.921, 0.897),
        "early-stopping": (0.904, 0.923, 0.884),
        "random-forest": (0.854, 0.878, 0.666),
        "cnn": (0.779, 0.850, 0.650),
        "conditional-forest": (0.801, 0.822, None),
        "mlp": (0.695, 0.489, None),
    }
    table2 = {
        DONG: (0.931, 0.858),
        Entry("l1", "active"): (0.921, 0.897),
        Entry("early-stopping", "active"): (0.923, 0.884),
        Entry("cafe", "active"): (0.921, 0.918),
        AS_TRAINED: (None, None),
    }
    table3 = {
        DONG: 0.757,
        Entry("l1", "active"): 0.827,
        Entry("random-forest", "active"): 0.662,
        Entry("cnn", "active"): 0.631,
        Entry("early-stopping", "active"): None,
        Entry("cafe", "active"): None,
    }
    columns1 = ("all", C_SCORE), ("active", C_SCORE), ("active", V_SCORE)
    return {
        "Table 1": [
            _Cell(Entry(model, features), score, auc)
            for model, aucs in table1.items()
            for (features, score), auc in zip(columns1, aucs, strict=True)
        ],
        "Table 2": [
            _Cell(entry, score, auc)
            for entry, aucs in table2.items()
            for score, auc in zip((C_SCORE, V_SCORE), aucs, strict=True)
        ],
        "Table 3": [_Cell(entry, SWITCHED, auc) for entry, auc in table3.items()],
    }


def reproduce_cafe(
    table: str | Path, out: str | Path, *, effort: Effort | None = None, progress: Progress = silent
) -> Study:
    """Repeat the paper from its table of 392 features, in its order of rows."""
    effort, cases = effort or Effort(), _read_paper_table(table)
    theirs = _their_curve(cases)
    check_study_folder(Path(out), _KIND, _FILES)
    mgh = np.arange(len(cases)) < MGH_CASES
    trials = [
        *cross_validation(cases, effort.repeats),
        *held_out(V_SCORE, mgh, ~mgh, effort.seeds, ACTIVE_FEATURES),
        *held_out(SWITCHED, ~mgh, mgh, effort.seeds),
    ]
    scored = run_trials(cases, trials, list(TITLES), effort, progress)
    validation = scored[V_SCORE]
    # For these three, the authors' own steps take the place of our estimators.
    script = run_script(cases, validation.selections[0] != 0, effort.seeds)
    for model, scores in zip(_SCRIPTED, script, strict=True):
        validation.by_seed[Entry(model, "active")] = scores[None]

    tables = {name: [_record(c, scored) for c in cells] for name, cells in _published().items()}
    seeds = _other_draws(cases, effort, progress)
    positive = validation.cases.positive
    curves = [
        RocCurve("CAFE, ours (cohort-wide rescaling)", positive, script.cafe, "tab:blue"),
        RocCurve("Dong et al.'s model, ours", positive, validation.median(DONG), "tab:red"),
    ]
    study = Study(
        kind=_KIND,
        title="Radiya-Dixit, Zhu and Beck (2017), repeated",
        notes=_notes(validation, effort),
        summaries=[*map(_summary, tables, tables.values()), _draws_summary(seeds)],
        tables=dict(zip(_FILES, [*tables.values(), seeds], strict=False)),
        figures={"figure2.png": plot_rocs({"Figure 2: from MGH to BIDMC": curves + theirs})},
        settings={"table": cases.source.name, **asdict(effort)},
    )
    study.save(Path(out))
    return study


def _read_paper_table(table: str | Path) -> Cases:
    cases = read_cases(table)
    counts = len(cases), cases.positive[:MGH_CASES].sum(), cases.positive[MGH_CASES:].sum()
    if counts != (167, 80, 20) or len(cases.features) != 392:
        raise TableError(
            f"{table} is not the paper's table, which has 392 features for 116 MGH cases (80 DCIS) "
            "and then 51 BIDMC cases (20 DCIS). For any other, use `lobule cafe compare`."
        )
    return cases


def _their_curve(cases: Cases) -> list[RocCurve]:
    """The authors' own predictions, if they lie beside the table. They are scores of UDH."""
    if not (path := cases.source.with_name(_THEIR_PREDICTIONS)).is_file():
        return []
    table, positive = read_table(path), cases.positive[MGH_CASES:]
    if len(table) != len(positive):
        raise TableError(f"{path} does not have a row for each BIDMC case. Restore or remove it.")
    scores = -table.numbers(table.columns[-1:])[:, 0]
    return [RocCurve("CAFE, the authors' predictions", positive, scores, "black", ":")]


def _record(cell: _Cell, scored: dict[str, Scored]) -> Record:
    auc = scored[cell.score].auc(cell.entry)
    scripted = cell.score == V_SCORE and cell.entry.features == "active"
    note = _COHORT_WIDE.get(cell.entry.model, "") if scripted else ""
    return {
        "model": cell.entry.model,
        "features": cell.entry.features,
        "score": cell.score,
        "paper": cell.paper,
        "ours": auc.value,
        "low": auc.low,
        "high": auc.high,
        "difference": None if cell.paper is None else auc.value - cell.paper,
        "note": _REMARKS.get(cell.entry, note),
    }


def _summary(title: str, records: list[Record]) -> Summary:
    rows = [
        [
            *(TITLES[str(record["model"])], str(record["features"]), str(record["score"])),
            "" if record["paper"] is None else f"{record['paper']:.3f}",
            "{ours:.3f} ({low:.2f} to {high:.2f})".format(**record),
            "" if record["paper"] is None else f"{record['difference']:+.3f}",
            str(record["note"]),
        ]
        for record in records
    ]
    columns = ["Model", "Features", "Score", "Paper", "Ours (95% interval)", "Difference", ""]
    return Summary(title, columns, rows)


def _other_draws(cases: Cases, effort: Effort, progress: Progress) -> list[Record]:
    """The authors' steps with each seed's own active features, in place of their one draw."""
    mgh, positive = cases.subset(slice(MGH_CASES)), cases.positive[MGH_CASES:]
    selections = [
        partial(ActiveFeatures(random_state=seed).fit, mgh.values, mgh.positive)
        for seed in range(effort.seeds)
    ]
    selectors = in_parallel(selections, "Drawing other active features", effort.jobs, progress)
    distinct, drawn = np.unique([s.support_ for s in selectors], axis=0, return_inverse=True)
    scripts = [partial(run_script, cases, active, effort.seeds) for active in distinct]
    scores = in_parallel(scripts, "Scoring them", effort.jobs, progress)
    records = []
    for seed, index in enumerate(drawn.ravel()):
        record: Record = {"seed": seed, "active": int(distinct[index].sum())}
        for model, log_odds in zip(_SCRIPTED, scores[index], strict=True):
            record[model] = roc_auc_score(positive, log_odds)
        records.append(record)
    return records


def _draws_summary(seeds: list[Record]) -> Summary:
    rows = []
    for model in _SCRIPTED:
        aucs = np.array([record[model] for record in seeds])
        rows.append([TITLES[model], *(f"{auc:.3f}" for auc in np.quantile(aucs, [0.5, 0, 1]))])
    return Summary(
        f"V-scores when each of {len(seeds)} seeds chooses its own active features",
        ["Model", "Median", "Worst", "Best"],
        rows,
        f"The paper's {ACTIVE_FEATURES} features come from one such draw of the folds.",
    )


def _notes(validation: Scored, effort: Effort) -> list[str]:
    gain, p_value = validation.gain(Entry("cafe", "active"))
    return [
        f"Ours are medians over {effort.seeds} seeds, or {effort.repeats} repeats of 10 folds; "
        "the paper has 1000.",
        f"V-scores follow the L1 path on MGH as far as the paper's {ACTIVE_FEATURES} active "
        "features. Those marked cohort-wide use every test case to score each, so no single "
        "patient could be scored that way.",
        f"CAFE gains {gain} over Dong et al.'s model, p = {p_value:.3f} by a paired bootstrap of "
        "the 51 cases (the paper has p = 0.01). The last table shows how much of that gain "
        "belongs to this one set of active features.",
    ]
