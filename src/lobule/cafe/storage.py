"""A model on disk: a folder with one JSON file and a model card."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lobule.cafe.model import FORMAT_VERSION, WRONG_SHARE, CafeModel, Site
from lobule.errors import LobuleError
from lobule.store.files import check_replaceable, replacing_file
from lobule.store.formats import check_version

MODEL_FILE, CARD_FILE = "cafe.json", "cafe.md"
READY = Path(__file__).with_name("ready")
_MOST_BYTES = 50_000_000


def load_cafe_model(folder: str | Path | None = None) -> CafeModel:
    """The model in a folder, or else the ready one, which tells benign lesions from DCIS.

    Raises LobuleError if there is no model, or it is damaged, or it is of a newer format.
    """
    path = Path(READY if folder is None else folder) / MODEL_FILE
    if not path.is_file():
        raise LobuleError(
            f"{folder} is not a CAFE model: it has no {MODEL_FILE}. "
            "Make one with `lobule cafe train`."
        )
    stored = _read_object(path)
    if isinstance(version := stored.get("version"), int):
        check_version(path, version, FORMAT_VERSION)
    try:
        return CafeModel.model_validate(stored)
    except ValidationError as error:
        raise LobuleError(f"{path} is damaged. Restore it, or train the model again.") from error


def save_cafe_model(model: CafeModel, folder: str | Path) -> None:
    """Write the model and its card. Raises LobuleError rather than replace a user's file."""
    check_model_folder(folder)
    write_text(Path(folder) / MODEL_FILE, model.model_dump_json() + "\n")
    write_text(Path(folder) / CARD_FILE, _card(model))


def check_model_folder(folder: str | Path) -> None:
    check_ours(Path(folder), MODEL_FILE, "lobule-cafe", [CARD_FILE])


def check_ours(folder: Path, manifest: str, kind: str, others: Iterable[str]) -> None:
    """Raise a LobuleError if writing these files would replace any that Lobule did not write."""
    if folder.exists() and not folder.is_dir():
        raise LobuleError(f"{folder} is a file. Name a folder for the output.")
    is_ours = _read_object(folder / manifest).get("kind") == kind
    for name in (manifest, *others):
        check_replaceable(folder / name, lambda _: is_ours)


def write_text(path: Path, text: str) -> None:
    with replacing_file(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def _read_object(path: Path) -> dict[str, Any]:
    """Empty unless the file holds a JSON object."""
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return {}
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}


def describe(model: CafeModel) -> list[str]:
    """What the model learned from and how well it did, in sentences."""
    lines = [f"Trained on {_evidence(model, model.training, 'cross-validated AUC')}.", *model.notes]
    if model.local:
        lines.append(f"Calibrated on {_evidence(model, model.local, 'AUC')}.")
    if not model.proven:
        lines.append("These cases do not show that it beats chance, so every case gets `review`.")
    elif check := model.local_check:
        shows = "shows" if check.passed else "does not show"
        outcome = "." if check.passed else ", so every case gets `review` with its probability."
        lines.append(f"{check}, which {shows} that at most {WRONG_SHARE:.0%} are wrong{outcome}")
    elif model.local:
        lines.append("Its `ok` was never checked on the local cases. Calibrate it again.")
    return lines


def _evidence(model: CafeModel, site: Site, measure: str) -> str:
    low, high = site.auc_interval
    return (
        f"{site.counts[0]} cases of {model.labels[0]} and {site.counts[1]} of {model.labels[1]}; "
        f"{measure} {site.auc:.2f} (95% interval {low:.2f} to {high:.2f})"
    )


def _card(model: CafeModel) -> str:
    active = zip(model.active_features, model.weights, model.training.active.spread, strict=True)
    effects = [(feature, weight * spread) for feature, weight, spread in active]
    effects.sort(key=lambda effect: -abs(effect[1]))
    lines = [
        "# CAFE model",
        "",
        "For research; not a medical device.",
        "",
        *(f"    {' '.join(line.split())}" for line in describe(model)),
        f"    It reads {len(model.features)} features from the extractor {model.extractor!r}.",
        "",
        "## Active features",
        "",
        "The change in the score, towards the graver label, for one standard deviation of each:",
        "",
        *(f"    {effect:+.2f}  {' '.join(feature.split())}" for feature, effect in effects),
    ]
    return "\n".join(lines) + "\n"
