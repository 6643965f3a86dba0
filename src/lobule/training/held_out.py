"""What a network finds on slides that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from lobule.diagnosis.findings import Findings, gather_findings
from lobule.heatmap import Heatmap
from lobule.patches import Network, read_patches
from lobule.progress import Progress
from lobule.statistics import Familiarity
from lobule.tissue import find_tissue
from lobule.training.examples import Example
from lobule.training.saved_network import SavedNetwork, save_network
from lobule.training.targets import UNLABELLED
from lobule.training.workspace import Arrays, Workspace, digest, load_arrays


@dataclass(frozen=True)
class HeldOut:
    example: Example
    path: Path  # the findings stay on disk, so that memory does not grow with the cohort
    familiarity: Familiarity  # of the network that read it
    scored: bool  # neither the encoder nor the choice of epoch has seen this patient

    def findings(self) -> Findings:
        stored = load_arrays(self.path)
        return Findings(
            Heatmap(float(stored["patch_um"]), stored["probabilities"], stored["tissue"]),
            stored["sample"],
            dict(zip(stored["causes"].tolist(), stored["unread_mm2"].tolist(), strict=True)),
            bool(stored["out_of_focus"]),
            float(stored["mpp"]),
            tuple(stored["unread_scenes"].tolist()),
            tuple(map(str, stored.get("input_doubts", ()))),
        )


def network_key(network: Network) -> str:
    arrays = (array.tobytes() for layer in network.head.layers for array in layer)
    return digest((digest(network.encoder.onnx), digest(b"".join(arrays)), version("lobule")))


def read_examples(
    examples: Sequence[Example], network: Network, workspace: Workspace, activity: str
) -> list[Path]:
    """Read them exactly as a diagnosis would, each into a file of its findings."""
    key, read = network_key(network), partial(_read, save_network(network, workspace))
    keys = {example: (example.key, example.case.label is None, key) for example in examples}
    return workspace.arrays_of_slides(activity, read, "findings", keys)


def _read(saved: SavedNetwork, example: Example, progress: Progress) -> Arrays:
    with example.open() as slide, saved.open() as network:
        tissue = find_tissue(slide)
        findings = gather_findings(slide, tissue, read_patches(slide, tissue, network, progress))
    heatmap = findings.heatmap
    outlined = heatmap.read & (example.patch_targets() != UNLABELLED)
    if example.case.label is None and outlined.any():
        heatmap = heatmap.only(outlined)  # nothing is known of the tissue outside the outlines
    return {
        "patch_um": heatmap.patch_um,
        "probabilities": heatmap.probabilities,
        "tissue": heatmap.tissue,
        "sample": findings.sample,
        "causes": list(findings.unread_mm2),
        "unread_mm2": list(findings.unread_mm2.values()),
        "out_of_focus": findings.out_of_focus,
        "mpp": findings.mpp,
        "unread_scenes": np.array(findings.unread_scenes, str),
        "input_doubts": np.array(findings.input_doubts, str),
    }
