"""The command that trains the network and writes it as ONNX.

The first run leaves a third of the patients out, to be scored. The network that ships goes on from
there with every patient. Together they take about 35 minutes on one core.

    python -m lobule.training.nuclei ../shared/data -o fold0.onnx --leave-out 0
    python benchmarks/nuclei_accuracy.py ../shared/data fold0.onnx
    python -m lobule.training.nuclei ../shared/data -o nuclei.onnx \\
        --start-from fold0.safetensors --steps 2500 --rate 2e-3

Smoothing the outlines takes AJI from 0.635 to 0.641 on the 13 training fields on which it was
chosen; it is unmeasured on patients left out.
"""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import torch
import typer
from safetensors.torch import load_file, save_file

from lobule.store.files import replacing_file
from lobule.training.nuclei.batches import Batches
from lobule.training.nuclei.fields import FOLDS, find_fields, folds_of
from lobule.training.nuclei.muon import Muon
from lobule.training.nuclei.unet import UNet, losses

_WARM_UP, _COOL_DOWN = 0.02, 0.7  # shares of the run


def fit(
    network: UNet, batches: Batches, batch: int, rate: float, steps: int, minutes: float
) -> Iterator[int]:
    """Yields each step's number. The learning rate falls to 0 as the steps or the time run out."""
    inner = [weight for weight in network.parameters() if weight.ndim == 4][1:-2]
    others = [weight for weight in network.parameters() if not any(weight is one for one in inner)]
    muon, adam = Muon(inner), torch.optim.AdamW(others, 0, (0.9, 0.99), weight_decay=0)
    start, recent = time.monotonic(), []
    for step in range(1, steps + 1):
        done = max(step / steps, (time.monotonic() - start) / (60 * minutes))
        if done >= 1:
            break
        now = rate * min(done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
        images, planes = batches.draw(batch)
        with torch.autocast(images.device.type, torch.bfloat16):
            maps, cell_types = network(images.contiguous(memory_format=torch.channels_last))
        parts = losses(maps.float(), cell_types.float(), planes)
        network.zero_grad()
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        adam.param_groups[0]["lr"] = now
        adam.step()
        muon.step(now)
        recent.append(parts.detach())
        if step % 200 == 0:
            means = torch.stack(recent[-200:]).mean(0).tolist()
            print(f"step {step} ({done:.0%}):", *(f"{mean:.3f}" for mean in means), flush=True)
        yield step


def save(network: UNet, path: Path) -> None:
    with replacing_file(path) as partial:
        save_file({name: one.contiguous() for name, one in network.state_dict().items()}, partial)


def export(network: UNet, path: Path) -> None:
    sides = {2: "height", 3: "width"}
    with replacing_file(path) as partial:
        torch.onnx.export(
            network,
            (torch.ones(1, 3, 64, 64),),
            partial,
            input_names=["image"],
            output_names=["maps", "cell_types"],
            dynamic_axes={"image": sides},
            opset_version=17,
            dynamo=False,
        )


def main(
    data: Annotated[Path, typer.Argument(help="The folder that holds nuclei/ and tcga/.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The ONNX file to write.")],
    leave_out: Annotated[
        int | None, typer.Option(min=0, max=FOLDS - 1, help="A fold of patients to leave out.")
    ] = None,
    start_from: Annotated[
        Path | None, typer.Option(help="The .safetensors file of an earlier run.")
    ] = None,
    steps: int = 7000,
    batch: Annotated[int, typer.Option(help="Crops in a step.")] = 8,
    minutes: Annotated[float, typer.Option(help="Take fewer steps if time runs out.")] = math.inf,
    rate: float = 4e-3,
    device: str = "cpu",
) -> None:
    """Train the network that finds nuclei. A checkpoint is kept beside the ONNX file."""
    torch.manual_seed(0)
    fields, checkpoint = find_fields(data), out.with_suffix(".safetensors")
    kept = [one for one, fold in zip(fields, folds_of(fields), strict=True) if fold != leave_out]
    network = UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start_from:
        network.load_state_dict(load_file(start_from))
    step = 0
    for step in fit(network, Batches(kept, device), batch, rate, steps, minutes):
        if step % 200 == 0:
            save(network, checkpoint)
    save(network, checkpoint)
    export(network.to("cpu", memory_format=torch.contiguous_format).eval(), out)
    print(f"Wrote {out} after {step} steps.")


if __name__ == "__main__":
    typer.run(main)
