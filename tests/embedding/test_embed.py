"""The colour model's embedding is a patch's mean colour, so each row can be checked by eye."""

import sys

import h5py
import numpy as np
import pytest
import tifffile
from builders.colour_model import dark_tissue, pale_tissue, write_colour_model
from builders.runs import rows_of
from builders.slides import corrupt_tile, on_glass, write_image, write_svs, write_tiff
from typer.testing import CliRunner

import lobule
from lobule.cli import app


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_colour_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Five by three patches of tissue, so that the last windows overlap their neighbours."""
    tissue = pale_tissue(640, 384)
    tissue[:128, 256:512] = dark_tissue(256, 128)
    folder = tmp_path_factory.mktemp("slides")
    return write_tiff(folder / "007.tiff", on_glass(tissue, 1152, 896, 512, 512))


def read(path):
    with h5py.File(path) as file:
        attributes = dict(file.attrs) | dict(file["coords"].attrs)
        return {name: file[name][:] for name in file}, attributes


def test_each_patch_of_tissue_has_one_row_that_matches_its_pixels(slide, model, tmp_path):
    [embedded] = lobule.embed(slide, tmp_path, model=model, workers=0)
    arrays, attributes = read(tmp_path / "embeddings" / "007.h5")
    corners = set(map(tuple, arrays["coords"].tolist()))
    assert (embedded.status, embedded.patches) == ("ok", len(corners))
    assert len(arrays["features"]) == len(arrays["coords"]) == len(corners) < 63
    assert corners >= {(x, y) for x in range(512, 1152, 128) for y in range(512, 896, 128)}
    assert (arrays["features"].dtype, arrays["coords"].dtype) == (np.float32, np.int64)

    # CLAM reads `patch_size` pixels at `patch_level`; TRIDENT scales it by the magnifications.
    side = attributes["patch_size"]
    assert (attributes["patch_level"], side, attributes["patch_size_level0"]) == (0, 128, 128)
    assert attributes["level0_magnification"] == attributes["target_magnification"] == 10
    pixels = tifffile.imread(slide)
    for (x, y), row in zip(arrays["coords"], arrays["features"], strict=True):
        assert row == pytest.approx(pixels[y : y + side, x : x + side].mean(axis=(0, 1)), abs=1)


def test_stamp_gets_microns_and_no_patches_share_a_cell(model, tmp_path):
    field = write_image(tmp_path / "field.png", pale_tissue(1000, 500))
    lobule.embed(field, tmp_path / "clam", mpp=0.56, model=model, workers=0)
    lobule.embed(field, tmp_path / "stamp", mpp=0.56, model=model, workers=0, layout="stamp")
    clam, clams = read(tmp_path / "clam" / "embeddings" / "field.h5")
    stamp, stamps = read(tmp_path / "stamp" / "embeddings" / "field.h5")
    assert np.array_equal(stamp["feats"], clam["features"])
    assert stamp["coords"] == pytest.approx(0.56 * clam["coords"], abs=0.3)
    assert (stamps["unit"], stamps["tile_size_um"], stamps["tile_size_px"]) == ("um", 128, 64)
    cells = clam["coords"] // clams["patch_size_level0"]
    assert len(np.unique(cells, axis=0)) == len(cells) == 15


def test_the_command_resumes_and_shares_a_folder_with_diagnose(slide, model, tmp_path, run_lobule):
    blank = write_tiff(tmp_path / "blank.tiff", np.full((256, 256, 3), 243, np.uint8))
    unscaled = write_image(tmp_path / "unscaled.png", pale_tissue())
    out = tmp_path / "out"
    done = run_lobule("embed", slide, blank, unscaled, "-o", out, "--model", model, "--workers", 1)
    assert done.returncode == 1
    statuses = {name: row["status"] for name, row in rows_of(out).items()}
    assert statuses == {"007": "ok", "blank": "refused", "unscaled": "failed"}
    assert [file.name for file in (out / "embeddings").iterdir()] == ["007.h5"]

    written = (out / "embeddings" / "007.h5").stat().st_mtime_ns
    assert lobule.diagnose(slide, out, model=model).diagnosis == "invasive"
    lobule.embed(slide, out, model=model, workers=0)
    assert (out / "embeddings" / "007.h5").stat().st_mtime_ns == written
    lobule.embed(slide, out, model=model, workers=0, layout="stamp")
    assert "feats" in read(out / "embeddings" / "007.h5")[0]


def test_damaged_tissue_is_left_out_and_said_to_be(model, tmp_path):
    slide = corrupt_tile(write_svs(tmp_path / "torn.svs", pale_tissue(1024, 512), steps=(1,)), 9, 9)
    [embedded] = lobule.embed(slide, tmp_path / "out", model=model, workers=0)
    assert embedded.status == "review"
    assert "damage" in embedded.reason
    assert [0, 0] not in read(tmp_path / "out" / "embeddings" / "torn.h5")[0]["coords"].tolist()


def test_the_ready_encoder_needs_no_pytorch(slide, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    [embedded] = lobule.embed(slide, tmp_path, workers=0)
    features = read(tmp_path / "embeddings" / "007.h5")[0]["features"]
    assert len(np.unique(features, axis=0)) > embedded.patches / 2
    assert np.isfinite(features).all()
    with pytest.raises(lobule.LobuleError, match="train extra"):
        lobule.embed(slide, tmp_path, encoder="resnet18")


def test_a_pretrained_encoder_gives_its_own_mean_feature(slide, tmp_path):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    body = timm.create_model("test_resnet", num_classes=0).eval()
    timm.models._hub.save_for_hf(body, tmp_path / "tiny", safe_serialization=True)
    lobule.embed(slide, tmp_path / "out", encoder=str(tmp_path / "tiny"), scale=0.8, workers=0)
    arrays, attributes = read(tmp_path / "out" / "embeddings" / "007.h5")
    assert (attributes["extractor"], attributes["patch_size"]) == ("tiny", 128)

    with lobule.slides.open_slide(slide) as opened:
        pixels = opened.read(lobule.geometry.Box(*arrays["coords"][-1], 128, 128), 0.8)
    normalised = (pixels / 255 - body.pretrained_cfg["mean"]) / body.pretrained_cfg["std"]
    with torch.no_grad():
        expected = body(torch.tensor(normalised).float().permute(2, 0, 1)[None])[0].numpy()
    assert arrays["features"][-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "said"),
    [(["--scale", "0.5"], "only with --encoder"), (["--model", "a", "--encoder", "b"], "not both")],
)
def test_options_that_conflict_are_named(slide, tmp_path, options, said):
    done = CliRunner().invoke(app, ["embed", str(slide), "-o", str(tmp_path), *options])
    assert said in str(done.exception)
