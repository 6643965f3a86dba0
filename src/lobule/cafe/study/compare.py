"""Every model, with all and with active features, on any labelled table."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from lobule.cafe.arrays import originals
from lobule.cafe.cases import Cases, read_cases
from lobule.cafe.study.curves import RocCurve, plot_rocs
from lobule.cafe.study.report import Record, Study, Summary, check_study_folder
from lobule.cafe.study.splits import Split, find_split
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
    Trial,
    cross_validation,
    held_out,
    run_trials,
)
from lobule.cafe.training import LEAST_TO_TRAIN
from lobule.errors import LobuleError
from lobule.progress import Progress, silent
from lobule.tables import TableError

_KIND = "lobule-cafe-compare"
_FILES = ("scores.csv", "stability.csv", "held_out.csv", "roc.png")
_FEATURES_SHOWN = 15


def compare_cafe(
    table: str | Path,
    out: str | Path,
    *,
    train_site: str | None = None,
    train_rows: str | None = None,
    models: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    label_column: str | None = None,
    effort: Effort | None = None,
    progress: Progress = silent,
) -> Study:
    """Score the models by cross-validation and, given a split, across it in both directions."""
    effort, models = effort or Effort(), _with_members(models or list(TITLES))
    cases = read_cases(table, labels, label_column=label_column)
    cases.require(LEAST_TO_TRAIN, "to compare models on")
    trials, notes = _plan(cases, find_split(cases, train_site, train_rows), effort)
    check_study_folder(Path(out), _KIND, _FILES)
    scored = run_trials(cases, trials, models, effort, progress)

    scores = {name: _score_records(name, outcome) for name, outcome in scored.items()}
    stability = _stability(cases, scored)
    study = Study(
        kind=_KIND,
        title=f"Models compared on {cases.source.name}",
        notes=[*notes, *cases.notes],
        summaries=[*_score_summaries(scored, scores), _stability_summary(stability, scored)],
        tables={
            "scores.csv": [record for records in scores.values() for record in records.values()],
            "stability.csv": stability,
            "held_out.csv": [r for name in scored for r in _case_records(name, scored[name])],
        },
        figures={"roc.png": plot_rocs({name: _curves(scored[name]) for name in scored})},
        settings={"table": cases.source.name, "labels": cases.labels, **asdict(effort)},
    )
    study.save(Path(out))
    return study


def _with_members(models: Sequence[str]) -> list[str]:
    if unknown := [model for model in models if model not in TITLES]:
        raise LobuleError(f"There is no model {unknown[0]!r}. Choose from {', '.join(TITLES)}.")
    members = ["l1", "early-stopping"] if "cafe" in models else []
    return [model for model in TITLES if model in (*models, *members)]


def _plan(cases: Cases, split: Split | None, effort: Effort) -> tuple[list[Trial], list[str]]:
    trials = cross_validation(cases, effort.repeats)
    notes = [
        f"{np.sum(~cases.positive)} cases of {cases.labels[0]} and {np.sum(cases.positive)} of "
        f"{cases.labels[1]}, with {len(cases.features)} features.",
        f"The C-score is from {len(trials[0].splits)} folds, repeated {effort.repeats} times.",
    ]
    if split is None:
        return trials, [*notes, "There is no V-score: it needs a 'site' column or --train-rows."]
    training, test = split.training, ~split.training
    cases.subset(training).require(LEAST_TO_TRAIN, f"to train on in {split.description}")
    cases.subset(test).require(2, f"to test on outside {split.description}")
    trials += held_out(V_SCORE, training, test, effort.seeds)
    notes.append(
        f"The V-score trains on {split.description} ({training.sum()} cases) and tests on the "
        f"other {test.sum()}, over {effort.seeds} seeds."
    )
    try:
        cases.subset(test).require(LEAST_TO_TRAIN, "to train on the other way round")
    except TableError as error:
        return trials, [*notes, f"There is no switched V-score. {error}"]
    return trials + held_out(SWITCHED, test, training, effort.seeds), notes


def _score_records(name: str, scored: Scored) -> dict[Entry, Record]:
    records: dict[Entry, Record] = {}
    for entry, by_seed in scored.by_seed.items():
        auc = scored.auc(entry)
        gain, p_value = scored.gain(entry)
        seeds = [roc_auc_score(scored.cases.positive, log_odds) for log_odds in by_seed]
        records[entry] = {
            "score": name,
            "model": entry.model,
            "features": entry.features,
            "auc": auc.value,
            "low": auc.low,
            "high": auc.high,
            "gain": gain.value,
            "gain_low": gain.low,
            "gain_high": gain.high,
            "p_value": p_value,
            "worst_seed": min(seeds),
            "best_seed": max(seeds),
        }
    return records


def _score_summaries(
    scored: dict[str, Scored], scores: dict[str, dict[Entry, Record]]
) -> list[Summary]:
    def summary(title: str, cell: str, entries: list[Entry], note: str) -> Summary:
        rows = []
        for entry in entries:
            cells = [cell.format(**records[entry]) for records in scores.values()]
            rows.append([TITLES[entry.model], entry.features, *cells])
        return Summary(title, ["Model", "Features", *scored], rows, note)

    entries = list(scored[C_SCORE].by_seed)
    return [
        summary(
            "AUC of each case's median prediction, with its 95% interval",
            "{auc:.3f} ({low:.2f} to {high:.2f})",
            entries,
            "Active features are chosen inside each fit. "
            + (f"`lobule cafe train` fits {AS_TRAINED.features}." if AS_TRAINED in entries else ""),
        ),
        summary(
            "Gain in AUC over Dong et al.'s model (L1 on all features)",
            "{gain:+.3f}, p = {p_value:.3f}",
            [entry for entry in entries if entry != DONG],
            "Paired bootstrap of patients, two-sided, not corrected for the many comparisons.",
        ),
    ]


def _stability(cases: Cases, scored: dict[str, Scored]) -> list[Record]:
    """How often each feature was active, and which way it pointed. Copies count as one."""
    original = originals(cases.values)
    weights = np.vstack([outcome.selections for outcome in scored.values()])
    records = []
    for column in np.unique(original[weights.any(axis=0) & (original >= 0)]):
        copies = original == column
        names = [name for name, copy in zip(cases.features, copies, strict=True) if copy]
        shares = {
            _share_column(name): float(outcome.selections[:, copies].any(axis=1).mean())
            for name, outcome in scored.items()
        }
        signs = np.sign(weights[:, copies].sum(axis=1))
        towards = float(np.sum(signs > 0) / max(1, np.count_nonzero(signs)))
        record = {"feature": names[0], **shares, "towards_graver": towards}
        records.append((-sum(shares.values()), column, record | {"copies": " ".join(names[1:])}))
    return [record for *_, record in sorted(records)]


def _share_column(score: str) -> str:
    return "active_in_" + score.lower().replace("-", "_").replace(" ", "_")


def _stability_summary(stability: list[Record], scored: dict[str, Scored]) -> Summary:
    columns = [*map(_share_column, scored), "towards_graver"]
    return Summary(
        "The share of fits in which each feature was active",
        ["Feature", *scored, f"Points to {scored[C_SCORE].cases.labels[1]}"],
        [
            [str(record["feature"]), *(f"{record[column]:.0%}" for column in columns)]
            for record in stability[:_FEATURES_SHOWN]
        ],
        f"{len(stability)} distinct features were active at least once; see stability.csv.",
    )


def _case_records(name: str, scored: Scored) -> list[Record]:
    medians = {f"{e.model} ({e.features})": scored.median(e) for e in scored.by_seed}
    cases, records = scored.cases, []
    for row, case in enumerate(cases.ids):
        record: Record = {
            "score": name,
            "case": case,
            "label": cases.labels[int(cases.positive[row])],
        }
        records.append(record | {column: log_odds[row] for column, log_odds in medians.items()})
    return records


def _curves(scored: Scored) -> list[RocCurve]:
    positive = scored.cases.positive
    entries = [entry for entry in scored.by_seed if entry.features != "all"]
    return [RocCurve("Dong et al.", positive, scored.median(DONG), "black", "--")] + [
        RocCurve(f"{TITLES[e.model]}, {e.features}", positive, scored.median(e), f"C{index}")
        for index, e in enumerate(entries)
    ]
