"""One peer on one slide. speed.py runs this in the peer's own environment, without Lobule.

    python speed_peer.py FOLDER network|wsinfer|tiatoolbox

FOLDER/job.json gives the slide, the network's shape and the time limit; run.json is the answer.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

BATCH = 32
LEAST_BATCHES = 4
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

Job = dict[str, Any]


def network(folder: Path, job: Job) -> None:
    """Random weights take the same time as trained ones."""
    import timm

    side = job["input_px"]
    options = {"img_size": side} if "vit" in job["architecture"] else {}
    model = timm.create_model(job["architecture"], num_classes=4, **options).eval()
    torch.jit.trace(model, torch.zeros(2, 3, side, side)).save(folder / "network.pt")


def wsinfer(folder: Path, job: Job) -> None:
    """What `wsinfer run` does with its defaults, less the export to GeoJSON."""
    from wsinfer.modellib.models import LocalModelTorchScript
    from wsinfer.modellib.run_inference import run_inference
    from wsinfer.patchlib import segment_and_patch_directory_of_slides
    from wsinfer_zoo.client import ModelConfiguration, TransformConfigurationItem

    slides, results = folder / "slides", folder / "results"
    slides.mkdir()
    (slides / "slide.svs").symlink_to(job["slide"])
    transform = [
        TransformConfigurationItem("Resize", {"size": job["input_px"]}),
        TransformConfigurationItem("ToTensor", None),
        TransformConfigurationItem("Normalize", {"mean": [0.7] * 3, "std": [0.2] * 3}),
    ]
    classes = ["normal", "benign", "dcis", "invasive"]
    scale = job["patch_px"], job["mpp"]
    configuration = ModelConfiguration(job["architecture"], 4, classes, *scale, transform)
    model = LocalModelTorchScript(configuration, str(folder / "network.pt"))
    segment_and_patch_directory_of_slides(slides, results, *scale)
    run_inference(slides, results, model, batch_size=BATCH, num_workers=min(CORES, 8))


def tiatoolbox(folder: Path, job: Job) -> None:
    """Its PatchPredictor on a whole slide, with its own tissue mask."""
    import cv2
    from tiatoolbox.models.architecture.vanilla import CNNModel
    from tiatoolbox.models.engine.io_config import IOPatchPredictorConfig
    from tiatoolbox.models.engine.patch_predictor import PatchPredictor
    from tiatoolbox.models.models_abc import ModelABC

    class Network(ModelABC):
        infer_batch = staticmethod(CNNModel.infer_batch)
        postproc = staticmethod(CNNModel.postproc)

        def __init__(self) -> None:
            super().__init__()
            self.body = torch.jit.load(folder / "network.pt")

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.body(pixels / 255).softmax(-1)

        @staticmethod
        def preproc(pixels: Any) -> Any:
            return cv2.resize(pixels, (job["input_px"],) * 2)

    patch = (job["patch_px"],) * 2
    configuration = IOPatchPredictorConfig(
        input_resolutions=[{"units": "mpp", "resolution": job["mpp"]}],
        patch_input_shape=patch,
        stride_shape=patch,
    )
    PatchPredictor(Network(), batch_size=BATCH, verbose=False).run(
        [Path(job["slide"])],
        patch_mode=False,
        ioconfig=configuration,
        save_dir=folder / "results",
        output_type="zarr",
    )


def count_patches(run: dict[str, Any], limit: float | None) -> None:
    """Both peers loop over a DataLoader: count what it gives, and stop at the time limit."""
    batches_of = torch.utils.data.DataLoader.__iter__

    def counted(loader: Any) -> Iterator[Any]:
        run.update(patches=len(loader.dataset), done=0)
        start = warm = time.perf_counter()
        for number, batch in enumerate(batches_of(loader), start=1):
            yield batch
            now = time.perf_counter()
            run["done"] = min(number * BATCH, run["patches"])
            if number <= 2:  # TorchScript tunes itself on these, so they are left out of the rate
                warm = now
            else:
                run["rate"] = (run["done"] - 2 * BATCH) / (now - warm)
            late = limit is not None and now - start > limit and number >= LEAST_BATCHES
            if late and run["done"] < run["patches"]:
                raise SystemExit

    torch.utils.data.DataLoader.__iter__ = counted


def main() -> None:
    folder, step = Path(sys.argv[1]), sys.argv[2]
    job = json.loads((folder / "job.json").read_text(encoding="utf-8"))
    if step == "network":
        network(folder, job)
        return
    run = {"version": version(step)}
    count_patches(run, job["limit"])
    try:
        {"wsinfer": wsinfer, "tiatoolbox": tiatoolbox}[step](folder, job)
    finally:
        (folder / "run.json").write_text(json.dumps(run), encoding="utf-8")


if __name__ == "__main__":
    main()
