"""The recipes that need PyTorch."""

import os
from dataclasses import replace

import numpy as np
import pytest
from builders.cohorts import write_cohort
from builders.slides import draw_tissue, write_image

import lobule
from lobule import LobuleError
from lobule.model import load_model
from lobule.patches import Optics
from lobule.patches.network import OnnxEncoder
from lobule.patches.windows import pool_patches

if os.environ.get("CI") != "true":
    pytest.importorskip("timm", reason="needs the train extra")

import torch
from timm.models import VisionTransformer

from lobule.training import familiar
from lobule.training.network import export, finetune, paper, trainer
from lobule.training.network import fit as fitting
from lobule.training.network.encoders import Encoder, PatchNetwork
from lobule.training.network.export import export_encoder, export_head
from lobule.training.network.fit import Schedule, fit
from lobule.training.network.loss import BatchSettings
from lobule.training.network.pretrained import load_encoder
from lobule.training.network.sampling import UNVARIED, Region, Sampler, Variety

COLOURS = np.array([(230, 230, 230), (60, 200, 60), (200, 60, 60), (60, 60, 200)], np.uint8)
PLAIN = BatchSettings(bags=8, windows=2, augmentation=0.0)


@pytest.fixture(autouse=True)
def short(monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr(familiar, "WINDOWS", 4)
    monkeypatch.setattr(trainer, "EXPORT_WINDOWS", 2)


class Colours(torch.nn.Conv2d):
    def forward_features(self, pixels):
        return self(torch.nn.functional.avg_pool2d(pixels, 4)).relu()


def tiny_network():
    torch.manual_seed(0)
    return PatchNetwork(Encoder(Colours(3, 32, 1), [0.5] * 3, [0.1] * 3, 16), patches=4)


def region(path, slide, target, calls, outlined=False):
    picture = write_image(path, COLOURS[np.kron(calls, np.ones((4, 4), int))])
    return Region(picture, 1.0, slide, target, 1.0, calls if outlined else None)


def calls_of(network):
    pixels = torch.from_numpy(COLOURS / 255).float()[:, :, None, None].expand(4, 3, 16, 16)
    return network(pixels).mean((1, 2)).argmax(-1).tolist()


@pytest.fixture
def sampler(tmp_path):
    """Each slide's lesion is in one region of six, and fills half of it."""
    lesion = np.tile([0, 0, 1, 1], (8, 2))
    regions = [
        region(tmp_path / f"{target}-{n}.png", target, target, lesion * target * (n == 0))
        for target in range(4)
        for n in range(6)
    ]
    return Sampler(regions, Optics(1.0, 16, 4), UNVARIED)


def test_a_slides_label_teaches_its_lesion_and_not_its_normal_tissue(sampler):
    network = tiny_network()
    fit(network, sampler, Schedule(250, 0.02, PLAIN))
    assert calls_of(network) == [0, 1, 2, 3]


def test_outlines_stay_on_their_pixels_as_windows_turn(tmp_path):
    calls = np.kron(np.array([[0, 1], [2, 3]]), np.ones((6, 6), int))
    regions = [region(tmp_path / "a.png", 0, 1, calls, True)]
    outlined = Sampler(regions, Optics(1.0, 16, 4), replace(UNVARIED, zoom=1.2))
    batch = outlined.draw(50, 1, np.random.default_rng(0))
    known = batch.patch_targets >= 0
    centres = batch.pixels[:, :, 2::4, 2::4][known].astype(int)
    nearest = np.abs(centres[:, None] - COLOURS).sum(-1).argmin(-1)
    assert (batch.targets == -1).all()
    assert np.mean(nearest == batch.patch_targets[known]) > 0.9


@pytest.mark.parametrize(
    ("nuclei_per_mm2", "edges", "bare"), [(0, 0, 1), (3000, 0, 0), (3000, 1, 0.3)]
)
def test_patches_without_nuclei_are_marked_bare(tmp_path, nuclei_per_mm2, edges, bare):
    pixels = draw_tissue(300, 300, mpp=2.0, nuclei_per_mm2=nuclei_per_mm2)
    regions = [Region(write_image(tmp_path / "a.png", pixels), 2.0, 0, 3, 1.0)]
    sampler = Sampler(regions, Optics(2.0, 224, 4), Variety(edges=edges))
    batch = sampler.draw(10, 1, np.random.default_rng(0))
    assert batch.bare.mean() == pytest.approx(bare, abs=0.15)


def test_a_resumed_run_ends_where_an_unbroken_one_does(sampler, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    schedule, whole, resumed = (
        Schedule(8, 0.01, BatchSettings(4, 2)),
        tiny_network(),
        tiny_network(),
    )
    fit(whole, sampler, schedule)
    sampler.evidence[:] = 1

    def kill(done):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(tiny_network(), sampler, schedule, checkpoint=tmp_path / "state", on_step=kill)
    steps = []
    fit(resumed, sampler, schedule, checkpoint=tmp_path / "state", on_step=steps.append)
    assert steps == [6, 7, 8]
    assert torch.equal(whole.head[0].weight, resumed.head[0].weight)


def test_the_best_epoch_is_kept(sampler):
    network, scores, seen = tiny_network(), iter([0.2, 0.9, 0.5]), []

    def judge(network):
        seen.append(network.head[0].weight.detach().clone())
        return next(scores)

    fit(network, sampler, Schedule(6, 0.1, PLAIN, plain_sgd=True, epoch_steps=2), judge=judge)
    assert [torch.equal(network.head[0].weight, kept) for kept in seen] == [False, True, False]


def pretrained(name):
    try:
        return load_encoder(name)
    except LobuleError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"needs Hugging Face: {error}")


@pytest.mark.parametrize("name", ["resnet18", "facebook/dinov2-small"])
def test_the_exported_network_answers_as_pytorch_does(name, monkeypatch):
    # ResNet-18 lies on either side of the limit, depending on the drawing.
    monkeypatch.setattr(export, "LEAST_SIMILARITY", 0)
    network = PatchNetwork(pretrained(name), patches=4).eval()
    windows = [draw_tissue(224, 224, mpp=1.83, seed=seed) for seed in range(3)]
    onnx = export_encoder(network.encoder, Optics(1.83, 224, 4), windows)
    assert len(onnx) < 1.3 * sum(weight.numel() for weight in network.parameters())
    ours = export_head(network).logits(pool_patches(OnnxEncoder(onnx)(windows[0]), 4))
    theirs = network(torch.from_numpy(windows[0]).permute(2, 0, 1)[None] / 255)[0].detach().numpy()
    assert np.abs(ours - theirs).mean() < 0.2 * theirs.std()


def test_an_encoder_that_int8_would_change_stays_in_float32(monkeypatch):
    monkeypatch.setattr(export, "LEAST_SIMILARITY", 1.1)
    body = VisionTransformer(32, 8, embed_dim=32, depth=1, num_heads=2)
    encoder = Encoder(body, [0.5] * 3, [0.5] * 3, 32).eval()
    onnx = export_encoder(encoder, Optics(1.0, 32, 2), [draw_tissue(32, 32)])
    assert b"MatMulInteger" not in onnx


@pytest.mark.parametrize("skim", [False, True])
def test_an_exported_transformer_skims_as_pytorch_does(skim):
    torch.manual_seed(0)
    body = VisionTransformer(32, 8, embed_dim=32, depth=1, num_heads=2, reg_tokens=2)
    encoder, pixels = Encoder(body, [0.5] * 3, [0.5] * 3, 32).eval(), draw_tissue(32, 32)
    encoder.with_class_token = True
    exported = OnnxEncoder(export_encoder(encoder, Optics(1.0, 32, 2, skims=True), [pixels]))
    seen = torch.tensor([[True, False] * 2, [False, True] * 2] * 2) if skim else None
    theirs = encoder(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255, seen)[0].detach()
    assert exported(pixels, skim) == pytest.approx(theirs.permute(1, 2, 0).numpy(), abs=0.05)


@pytest.mark.parametrize(
    ("name", "options"),
    [("resnet18", {"epochs": 1, "steps": 2}), ("facebook/dinov2-small", {"frozen": True})],
)
def test_finetune_makes_a_model_that_diagnoses(tmp_path, monkeypatch, name, options):
    pretrained(name)
    monkeypatch.setattr(finetune, "BATCH", BatchSettings(bags=2, windows=1))
    cohort = write_cohort(tmp_path / "slides", each=2, side=200)
    report = lobule.train(cohort, tmp_path / "model", "finetune", encoder=name, **options)
    assert report["cohort"]["scored"] == 8
    assert load_model(tmp_path / "model").manifest.encoder == name
    result = lobule.diagnose(tmp_path / "slides/field-3.tif", model=tmp_path / "model")
    assert result.status == "review"
    assert "not been calibrated" in result.reason


def test_the_paper_recipe_scores_only_what_chose_no_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(paper.PaperRecipe, "optics", Optics(1.6, 128, 1, least_tissue=0.5))
    cohort = write_cohort(tmp_path / "slides", each=10, folds=5, side=205)
    report = lobule.train(cohort, tmp_path / "model", "paper", epochs=2, steps=1)
    assert (report["cohort"]["scored"], len(report["cohort"]["seen_in_training"])) == (4, 4)
    model = load_model(tmp_path / "model")
    assert [weights.shape for weights, _ in model.network.head.layers] == [(2048, 1024), (1024, 4)]
    assert len(model.slide_stage.features) == 72


def test_an_unknown_encoder_is_a_clear_error(tmp_path):
    for name in ("no_such_net", str(tmp_path)):
        with pytest.raises(LobuleError, match="could not be loaded"):
            load_encoder(name)
