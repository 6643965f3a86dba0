"""Tuning the candidates' networks. Each is kept under a name for all that produced it."""

import hashlib
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from lobule.patches import Network, Optics
from lobule.patches.network import OnnxEncoder
from lobule.training.network.encoders import PatchNetwork
from lobule.training.network.export import export_encoder, export_head
from lobule.training.network.finetune import ENCODER
from lobule.training.network.fit import Schedule, fit
from lobule.training.network.loss import BatchSettings
from lobule.training.network.pretrained import load_encoder
from lobule.training.network.sampling import UNVARIED, Sampler, Variety
from ready_model.regions import SHARES, regions_of
from ready_model.samples import FOLDS, Sample

OPTICS = Optics(mpp=2.5, window_px=224, patches=5, views=4, skims=True)
LAST_STEPS = 800
EXPORT_WINDOWS = 16


@dataclass(frozen=True)
class Member:
    """How a candidate's network is tuned."""

    encoder: str
    schedule: Schedule
    drop_path: float = 0.0


READY = Member(ENCODER, Schedule(600, 6e-5, BatchSettings(), skimmed=0.9, frozen=0.34), 0.1)


def tuned_without(fold: int, member: Member, samples: list[Sample], work: Path) -> Path:
    """The weights of the network that never saw this fold."""
    training = [sample for sample in samples if sample.fold != fold]
    return _tuned(member, replace(member.schedule, seed=fold), training, [], work)


def tuned_on_all(member: Member, samples: list[Sample], work: Path) -> Path:
    """The mean of the folds' networks, moved halfway to where tuning on all folds takes it.

    All the way, it knows its fields by heart, and calls more of an unseen cancer benign.
    """
    start = [tuned_without(fold, member, samples, work) for fold in range(FOLDS)]
    rate = member.schedule.rate / 2
    schedule = replace(member.schedule, steps=LAST_STEPS, rate=rate, seed=FOLDS)
    tuned = _tuned(member, schedule, samples, start, work)
    halfway = tuned.with_stem(f"{tuned.stem}-halfway")
    save_file(_mean([*start, *[tuned] * FOLDS]), halfway)
    return halfway


def exported(weights: Path, member: Member, samples: list[Sample], work: Path) -> Network:
    """The network as a diagnosis runs it, in int8."""
    network, onnx = _untuned(member).eval(), weights.with_suffix(".onnx")
    network.load_state_dict(load_file(weights))
    optics = replace(OPTICS, skims=member.schedule.skimmed > 0)
    if not onnx.exists():
        sampler = Sampler(regions_of(samples, work / "regions"), optics, UNVARIED)
        windows = sampler.draw(EXPORT_WINDOWS, 1, np.random.default_rng(0)).pixels[:, 0]
        onnx.write_bytes(export_encoder(network.encoder, optics, list(windows)))
    return Network(optics, OnnxEncoder(onnx.read_bytes()), export_head(network))


def _mean(paths: list[Path]) -> dict[str, torch.Tensor]:
    states = [load_file(path) for path in paths]
    return {name: sum(state[name] for state in states) / len(states) for name in states[0]}


def _untuned(member: Member) -> PatchNetwork:
    torch.manual_seed(0)  # heads that start alike can be averaged
    encoder = load_encoder(member.encoder, OPTICS.window_px, member.drop_path)
    encoder.with_class_token = member.encoder == ENCODER
    return PatchNetwork(encoder, OPTICS.patches).to(memory_format=torch.channels_last)


def _tuned(
    member: Member, schedule: Schedule, samples: list[Sample], start: list[Path], work: Path
) -> Path:
    made_from = member, schedule, [sample.name for sample in samples], SHARES, Variety(), OPTICS
    weights = work / f"{hashlib.sha256(repr(made_from).encode()).hexdigest()[:16]}.safetensors"
    if weights.exists():
        return weights
    network = _untuned(member)
    if start:
        network.load_state_dict(_mean(start))

    def show(done: int) -> None:
        if done % 50 == 0:
            print(f"{member.encoder}: step {done} of {schedule.steps}", file=sys.stderr)

    sampler = Sampler(regions_of(samples, work / "regions"), OPTICS, Variety())
    checkpoint = weights.with_suffix(".checkpoint")
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    fit(network, sampler, schedule, checkpoint=checkpoint, on_step=show)
    network.cpu()
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, weights)
    checkpoint.unlink(missing_ok=True)
    return weights
