"""Reading samples exactly as a diagnosis would, but each window and each sample only once."""

import inspect
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import joblib

from lobule.diagnosis.findings import Findings, gather_findings
from lobule.patches import Network, read_patches, reading
from lobule.tissue import find_tissue
from lobule.training.held_out import network_key
from lobule.training.saved_network import RememberingEncoder
from lobule.training.workspace import Workspace
from ready_model.samples import Sample


@dataclass(frozen=True)
class Trial:
    """A sample, and what a network that never saw it found there."""

    sample: Sample
    fold: int  # the network's
    findings: Findings


def read_trials(samples: list[Sample], fold: int, network: Network, work: Path) -> list[Trial]:
    workspace, trials = Workspace(work), []
    method = network_key(network), network.optics, inspect.getsource(reading)
    with closing(RememberingEncoder(network.encoder, network.optics.patches, workspace)) as encoder:
        for number, sample in enumerate(samples, 1):
            path = workspace.path("findings", (method, sample.name, sample.mpp), ".joblib")
            if not path.exists():
                joblib.dump(_findings(sample, replace(network, encoder=encoder)), path)
            trials.append(Trial(sample, fold, joblib.load(path)))
            if number % 50 == 0:
                print(f"fold {fold}: read {number} of {len(samples)}", file=sys.stderr)
    return trials


def _findings(sample: Sample, network: Network) -> Findings:
    with sample.open() as slide:
        tissue = find_tissue(slide)
        return gather_findings(slide, tissue, read_patches(slide, tissue, network))
