"""The command that trains the network and writes it as ONNX."""

import math
import time
from pathlib import Path
from typing import Annotated

import torch
import typer
from safetensors.torch import save_file

from lobule.files import replacing_file
from lobule.nuclei.training.batches import Batches
from lobule.nuclei.training.fields import FOLDS, find_fields, folds_of
from lobule.nuclei.training.unet import UNet, losses

_PEAK_RATE = 4e-3
_WARM_UP = 0.04


def fit(batches: Batches, batch_size: int, deadline: float, device: str) -> UNet:
    """One cycle of the learning rate, laid over the time that is left after the first step."""
    on_gpu = device.startswith("cuda")
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    network = UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), 0, (0.9, 0.99), weight_decay=0.05)
    step, done, start = 0, 0.0, 0.0
    while done < 1:
        rate = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        optimiser.param_groups[0]["lr"] = _PEAK_RATE * rate
        images, planes = batches.draw(batch_size)
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
            maps, cell_types = network(images.contiguous(memory_format=torch.channels_last))
        parts = losses(maps.float(), cell_types.float(), planes)
        optimiser.zero_grad()
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        if step % 500 == 0:
            print(f"step {step} ({done:.0%}):", *(f"{part:.3f}" for part in parts.tolist()))
        step, start = step + 1, start or time.monotonic()
        done = (time.monotonic() - start) / max(deadline - start, 1e-9)
    print(f"{step} steps")
    trained: UNet = network.to("cpu", memory_format=torch.contiguous_format).eval()
    return trained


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
    seconds: Annotated[float, typer.Option(help="How long to train.")] = 140,
    batch_size: int = 32,
    device: str = "cuda",
) -> None:
    """Train the network that finds nuclei."""
    deadline = time.monotonic() + seconds
    fields = find_fields(data)
    kept = [one for one, fold in zip(fields, folds_of(fields), strict=True) if fold != leave_out]
    network = fit(Batches(kept, device), batch_size, deadline, device)
    out.parent.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), out.with_suffix(".safetensors"))
    export(network, out)


if __name__ == "__main__":
    typer.run(main)
