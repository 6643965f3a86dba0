"""`lobule.train`: a cohort in, a validated model out. Every recipe takes these steps."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lobule.cohorts import assign_folds, find_seen, load_cohort, record_training
from lobule.errors import LobuleError
from lobule.evaluation import Evaluation
from lobule.model import Model, load_model, save_model
from lobule.model.manifest import Manifest
from lobule.progress import Progress, silent
from lobule.runner.pool import RunOptions
from lobule.training.card import write_card
from lobule.training.destination import checked_destination, replacing_model
from lobule.training.examples import survey
from lobule.training.familiar import learn_familiarity
from lobule.training.frozen import FrozenRecipe
from lobule.training.held_out import HeldOut, network_key, read_examples
from lobule.training.options import Options, RecipeName
from lobule.training.recipe import Recipe
from lobule.training.second_stage import SecondStage
from lobule.training.validation import validate
from lobule.training.workspace import Workspace, open_workspace


def train(
    cohort: str | Path,
    out: str | Path,
    recipe: RecipeName = "fast",
    *,
    mpp: float | None = None,
    labels: Mapping[str, str] | None = None,
    cache: str | Path | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Evaluation:
    """Write a model into `out`, and return the JSON of its validation report.

    The report itself goes beside the model, into `<out>-validation`. `options` are the fields of
    `Options`; `workers` and `timeout` are as for `diagnose_all`. Raises LobuleError for a faulty
    cohort before any training. A model already in `out` is replaced only once the new one is whole.
    """
    chosen = Options(**options)
    chosen.check(recipe)
    make = partial(_recipe, recipe, chosen)
    return train_with(make, recipe, cohort, out, mpp, labels, cache, progress, workers, timeout)


def train_with(
    make_recipe: Callable[[Workspace, Progress, ExitStack], Recipe],
    recipe: str,
    cohort: str | Path,
    out: str | Path,
    mpp: float | None = None,
    labels: Mapping[str, str] | None = None,
    cache: str | Path | None = None,
    progress: Progress = silent,
    workers: int | None = None,
    timeout: float | None = None,
) -> Evaluation:
    out = checked_destination(out)
    reading = RunOptions(workers=workers, timeout=timeout, progress=progress)
    cases = load_cohort(cohort, labels=labels, mpp=mpp, **reading)
    cases = [case for case in cases if case.label or case.outlined]
    cache = Path(cache) if cache else None
    with open_workspace(out, cache, reading) as workspace, ExitStack() as cleanup:
        method = make_recipe(workspace, progress, cleanup)
        examples = survey(cases, assign_folds(cases), method.optics, labels, workspace)
        not_new = find_seen(cases, method.inherited.patients, method.inherited.slides, progress)

        held_out = []
        for split in method.splits(examples):
            network = method.fit(split)
            familiarity = learn_familiarity(
                split.training, network, network_key(network), workspace
            )
            not_new |= {e.case.id: "It helped to choose the best epoch." for e in split.watched}
            unseen = [*split.watched, *split.scored]
            activity = f"Reading the slides left out, {split.name}"
            files = read_examples(unseen, network, workspace, activity)
            for example, file in zip(unseen, files, strict=True):
                held_out.append(HeldOut(example, file, familiarity, example.case.id not in not_new))

        second_stage = SecondStage(held_out, recipe == "paper", progress)
        slide_stage, calibration = second_stage.without()
        manifest = Manifest(
            name=out.name,
            recipe=recipe,
            encoder=method.encoder,
            optics=method.optics,
            slide_features=slide_stage.features,
            calibration=calibration,
            settings=method.settings,
            trained_on=method.inherited.joined(*record_training(cases)),
        )
        model = Model(manifest, network, slide_stage, familiarity)
        with replacing_model(out) as (folder, validation):
            save_model(model, folder)
            model = replace(load_model(folder), network=network)
            report = validate(model, second_stage, not_new, validation, labels, progress)
            write_card(folder, manifest, report)
    return report


def _recipe(
    name: RecipeName, options: Options, space: Workspace, progress: Progress, cleanup: ExitStack
) -> Recipe:
    if name == "fast":
        ready = load_model()
        encoder, manifest = ready.network.encoder, ready.manifest
        return FrozenRecipe(
            manifest.encoder,
            lambda _: encoder,
            replace(manifest.optics, views=1),  # a second look would add half to the training time
            manifest.trained_on,
            space,
            progress,
            cleanup,
        )
    try:
        from lobule.training.network import finetune, paper
    except ModuleNotFoundError as error:
        raise LobuleError(
            f"The {name} recipe needs {error.name}. In Lobule's folder, run: pip install '.[train]'"
        ) from None
    if name == "paper":
        return paper.PaperRecipe(options, space, progress)
    if options.frozen:
        return finetune.frozen_recipe(options, space, progress, cleanup)
    return finetune.FinetuneRecipe(options, space, progress)
