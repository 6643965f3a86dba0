"""Train the small network that tells the scale from the look of the tissue.

    python -m lobule.training.scale ../shared/data src/lobule/slides/scale.onnx

It takes about five minutes of one core. `benchmarks/scale.py` scores it on what is left out here.
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn

from lobule.geometry import Box, Pixels
from lobule.slides import Slide, open_slide

SIDE = 64
FINEST_MPP, COARSEST_MPP = 0.28, 10.0
STEPS, BATCH = 9000, 64
WINDOWS = {"BACH": 65, "BreakHis": 40, "TCGA": 130, "MoNuSeg": 100, "Scans and sections": 1000}
SECTIONS = ("fat-necrosis", "lymph-node", "scar", "skin", "colon", "pancreas", "stomach")


class Source(NamedTuple):
    group: str
    path: Path
    mpp: float | None
    is_left_out: bool


def sources(data: Path) -> Iterator[Source]:
    """Left out are BACH's fold 0, a third of the other patients or hospitals, and the scans."""

    def rows(name: str) -> list[dict[str, str]]:
        with (data / name / "cohort.csv").open(encoding="utf-8") as table:
            return list(csv.DictReader(table))

    for row in rows("bach"):
        yield Source("BACH", data / "bach" / row["slide"], float(row["mpp"]), row["fold"] == "0")
    patients = sorted({row["patient"] for row in rows("breakhis")})[1::3]
    for row in rows("breakhis"):
        path = data / "breakhis" / row["slide"]
        yield Source("BreakHis", path, float(row["mpp"]), row["patient"] in patients)
    fields = sorted(data.glob("tcga/*.jpg"))
    hospitals = sorted({path.name[:7] for path in fields})[1::3]
    for path in fields:
        yield Source("TCGA", path, 0.5, path.name[:7] in hospitals)
    for path in sorted(data.glob("nuclei/*.jpg")):
        # The HE hospital's nuclei have a quarter of the usual area, so their scale is unknown.
        if path.name[:7] not in (*hospitals, "TCGA-HE"):
            yield Source("MoNuSeg", path, 0.25, False)
    for pattern in ("sections/**/*.tiff", "scans/*.tiff", "slides/[cH]*.*"):
        for path in sorted(data.glob(pattern)):
            if path.parent.name != "other-stains":
                yield Source("Scans and sections", path, None, path.stem not in SECTIONS)


def random_window(slide: Slide, random: np.random.Generator) -> tuple[Pixels, float]:
    """Four patches of tissue at a random scale, with a random sharpness and compression."""
    bounds = slide.bounds
    finest = max(FINEST_MPP, slide.mpp_x / 1.8)
    coarsest = min(COARSEST_MPP, min(bounds.width, bounds.height) / (2 * SIDE))
    mpp = float(np.exp(random.uniform(np.log(finest), np.log(coarsest))))
    side = 2 * SIDE * mpp
    for _ in range(30):
        x, y = random.uniform(0, bounds.width - side), random.uniform(0, bounds.height - side)
        window = slide.read(Box(x, y, side, side), mpp)
        if np.mean(window[..., 1] < 215) > 0.1:
            break
    # Sharpness must tell nothing: it is the scanner's, not the tissue's.
    if random.random() < 0.35:
        window = np.asarray(cv2.GaussianBlur(window, (0, 0), random.uniform(0.6, 1.8)))
    soft = cv2.GaussianBlur(window, (0, 0), random.uniform(0.4, 1.1))
    sharpness = random.uniform(0, 1.8)
    changed = cv2.addWeighted(window, sharpness, soft, 1 - sharpness, 0)
    if random.random() < 0.5:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))]
        changed = np.asarray(cv2.imdecode(cv2.imencode(".jpg", changed, quality)[1], 1))
    patches = np.asarray(changed, np.uint8).reshape(2, SIDE, 2, SIDE, 3).swapaxes(1, 2)
    return patches.reshape(4, SIDE, SIDE, 3), mpp


class ScaleNetwork(nn.Module):
    """From patches' optical density to log2 of their µm per pixel, and the log of its error."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        shapes = ((3, 16, 2), (16, 32, 2), (32, 32, 1), (32, 48, 2), (48, 64, 2))
        for before, after, stride in shapes:
            convolution = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
        head = [nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)]
        self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), *head)

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        answer: torch.Tensor = self.layers(patches)
        return answer


def as_input(patches: torch.Tensor) -> torch.Tensor:
    """Restained at random, then standardised as `lobule.slides.scale_estimate` does."""
    count = len(patches)
    density = -torch.log((patches.float() + 8) / 263).reshape(count, -1, 3)
    mixing = torch.eye(3) * (0.6 + 0.8 * torch.rand(count, 1, 3)) + 0.12 * torch.randn(count, 3, 3)
    density = density @ mixing
    density = density - density.mean(1, keepdim=True)
    density = density / (density.square().mean((1, 2), keepdim=True).sqrt() + 0.02)
    images = density.reshape(count, SIDE, SIDE, 3).rot90(int(torch.randint(4, ())), (1, 2))
    return images.permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)


def train(data: Path) -> ScaleNetwork:
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    windows = []
    for source in sources(data):
        if not source.is_left_out:
            with open_slide(source.path, source.mpp) as slide:
                windows += [random_window(slide, random) for _ in range(WINDOWS[source.group])]
    patches = torch.from_numpy(np.concatenate([window for window, _ in windows]))
    targets = torch.tensor([mpp for _, mpp in windows]).log2().repeat_interleave(4)
    network = ScaleNetwork()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, STEPS, pct_start=0.1)
    for step in range(STEPS):
        batch = torch.randint(len(patches), (BATCH,))
        scale, log_error = network(as_input(patches[batch])).unbind(1)
        error = (scale - targets[batch]).abs()
        loss = (error * torch.exp(-log_error) + log_error).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: mean error {error.mean().item():.2f} doublings", flush=True)
    return network.eval()


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    trained = train(Path(sys.argv[1]))
    torch.onnx.export(
        trained,
        (torch.zeros(1, 3, SIDE, SIDE),),
        sys.argv[2],
        input_names=["patches"],
        dynamic_axes={"patches": {0: "count"}},
        dynamo=False,
    )
