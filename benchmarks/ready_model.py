"""What the ready model's ingredients are worth, from the networks that its build left in WORK.

    PYTHONPATH=scripts python benchmarks/ready_model.py WORK [ingredients] [assembled] [int8]

Every field is scored by a network and a slide stage that never saw it. The slides are assembled
from such fields, and are no patient's.
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from artefacts import FIELD, Field, share
from build_ready_model import FOLDS, LOOK_ALIKES, BothWays

from lobule.cohorts import assign_folds, read_cohort
from lobule.evaluation.metrics import score_observations
from lobule.evaluation.observations import observe
from lobule.evaluation.summary import in_words
from lobule.geometry import Floats
from lobule.heatmap import Heatmap
from lobule.labels import DIAGNOSES
from lobule.model.slide_stage import SlideStage, slide_features
from lobule.patches import Network, read_patches
from lobule.patches.network import OnnxEncoder
from lobule.patches.reading import look
from lobule.patches.windows import windows_over
from lobule.progress import silent
from lobule.slides import open_slide
from lobule.tissue import find_tissue
from lobule.training.examples import survey
from lobule.training.familiar import learn_familiarity
from lobule.training.held_out import HeldOut, network_key, read_examples
from lobule.training.network.export import write_float32
from lobule.training.second_stage import SecondStage
from lobule.training.workspace import Workspace

NORMAL_FIELDS, LESION_FIELDS, SLIDES_OF_A_CLASS = 20, 2, 2


class Validation:
    """One of the build's two cross-validations, read back from its cache."""

    def __init__(self, work: Path, table: str, other: str) -> None:
        space, cases = Workspace(work / "cache"), read_cohort(work / f"{table}.csv")
        self.recipe = BothWays(work / f"{other}.csv", space, silent, ExitStack())
        examples = survey(cases, assign_folds(cases), self.recipe.optics, None, space)
        self.splits = self.recipe.splits(examples)
        self.networks: dict[int, Network] = {}
        self.held: list[HeldOut] = []
        for split in filter(lambda split: split.scored, self.splits):
            network = self.networks[split.scored[0].fold] = self.recipe.fit(split)
            known = learn_familiarity(split.training, network, network_key(network), space)
            files = read_examples(split.scored, network, space, "")
            self.held += [
                HeldOut(example, file, known, True)
                for example, file in zip(split.scored, files, strict=True)
            ]
        self.bach = [held for held in self.held if held.example.case.site == "BACH"]

    def stages(self, as_in_paper: bool) -> dict[int, SlideStage]:
        second_stage = SecondStage(self.held, as_in_paper, silent)
        return {fold: second_stage.without(fold)[0] for fold in self.networks}

    def judges(self) -> dict[str, Callable[[Heatmap, int], Floats]]:
        ours, papers = self.stages(False), self.stages(True)
        return {
            "mean of the patches": lambda heatmap, _: np.average(
                heatmap.probabilities, axis=(0, 1), weights=heatmap.tissue
            ),
            "72 features and XGBoost": lambda h, fold: papers[fold].probabilities(
                slide_features(h)
            ),
            "our slide stage": lambda h, fold: ours[fold].probabilities(slide_features(h)),
        }


def figures(held: Sequence[HeldOut], probabilities: Sequence[Floats]) -> str:
    patients = np.unique([one.example.patient for one in held], return_inverse=True)[1].tolist()
    labels = [one.example.label for one in held]
    calls = [DIAGNOSES[index] for index in np.argmax(probabilities, axis=1)]
    seen = observe(labels, probabilities, ["review"] * len(held), patients, calls)
    scores = score_observations(seen)
    return ", ".join(f"{n} {in_words(scores[n])}" for n in ("balanced_accuracy", "malignant_auc"))


def ingredients(work: Path) -> None:
    hard = Validation(work, LOOK_ALIKES, FOLDS)
    for name, judge in hard.judges().items():
        found = [judge(held.findings().heatmap, held.example.fold) for held in hard.bach]
        print(f"BACH look-alikes, {name}: {figures(hard.bach, found)}")
    found = []
    for held in hard.bach:
        network = hard.networks[held.example.fold]
        once = replace(network, optics=replace(network.optics, views=1))
        with held.example.open() as slide:
            heatmap = read_patches(slide, find_tissue(slide), once).heatmap
        found.append(judge(heatmap, held.example.fold))
    print(f"BACH look-alikes, {name}, without the second look: {figures(hard.bach, found)}")


def assembled(work: Path) -> None:
    folds, random = Validation(work, FOLDS, LOOK_ALIKES), np.random.default_rng(0)
    judges = folds.judges()
    confusions = {name: np.zeros((4, 4), int) for name in judges}
    for fold, network in folds.networks.items():
        fields = [[], [], [], []]
        for example in (held.example for held in folds.bach if held.example.fold == fold):
            with example.open() as slide:
                fields[example.target].append(slide.read(FIELD, network.optics.mpp))
        for target in filter(lambda target: fields[target], list(range(4)) * SLIDES_OF_A_CLASS):
            normal = np.resize(random.permutation(len(fields[0])), NORMAL_FIELDS)
            lesions = np.resize(random.permutation(len(fields[target])), LESION_FIELDS)
            tiles = [fields[0][n] for n in normal] + [fields[target][n] for n in lesions]
            tiles = random.permutation(tiles + [np.full_like(tiles[0], 243)] * 2)
            pixels = np.vstack([np.hstack(row) for row in np.split(tiles, 6)])
            slide = Field("assembled", pixels, network.optics.mpp).slide()
            heatmap = read_patches(slide, find_tissue(slide), network).heatmap
            for name, judge in judges.items():
                confusions[name][target, judge(heatmap, fold).argmax()] += 1
    for name, confusion in confusions.items():
        hits = np.arange(confusion.sum()) < confusion.trace()
        print(f"Assembled slides, {name}: {share(hits.tolist())}; {confusion.tolist()}")


def int8(work: Path) -> None:
    """On the three real scans, which no network was trained on."""
    hard = Validation(work, LOOK_ALIKES, FOLDS)
    *_, quick = (hard.recipe.fit(split) for split in hard.splits)
    tuned = hard.recipe.tuned(hard.splits[-1])
    with tempfile.TemporaryDirectory() as folder:
        write_float32(tuned.encoder, Path(folder, "exact.onnx"))
        exact = replace(quick, encoder=OnnxEncoder(Path(folder, "exact.onnx").read_bytes()))
    agree = []
    for path in sorted(hard.bach[0].example.case.slide.parents[2].glob("scans/*.tiff")):
        with open_slide(path) as slide:
            windows = windows_over(find_tissue(slide).coverage(quick.patch_um) > 0, quick.optics)
            calls = [
                [net.head.logits(seen.embeddings).argmax(-1) for seen in look(slide, net, windows)]
                for net in (quick, exact)
            ]
        agree += np.equal(*calls).ravel().tolist()
    print(f"Patches on which int8 and float32 agree: {share(agree)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ingredients, assembled, int8)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]))
