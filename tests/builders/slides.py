"""Drawn H&E-like pictures, and writers of small slides."""

from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

GLASS = (243, 243, 243)


def draw_tissue(width=768, height=512, mpp=1.0, seed=0, nuclei_per_mm2=3000):
    """A field that is all tissue: fibrous pink stroma, small clefts and clustered nuclei."""
    random = np.random.default_rng(seed)

    def texture(um):
        shape = (int(height * mpp / um) + 2, int(width * mpp / um) + 2)
        coarse = random.standard_normal(shape, np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    eosin = np.clip(0.6 + 0.12 * texture(60) + 0.15 * texture(10) + 0.15 * texture(3), 0.05, None)
    count = round(nuclei_per_mm2 * width * height * mpp**2 / 1e6)
    xs, ys = random.integers(0, width, 2 * count), random.integers(0, height, 2 * count)
    kept = texture(80)[ys, xs] + 0.5 * random.standard_normal(2 * count) > 0
    nuclei = np.zeros((height, width), np.uint8)
    for x, y in zip(xs[kept].tolist(), ys[kept].tolist(), strict=True):
        axes = tuple(random.uniform(4, 7, 2) / mpp)
        shape = ((x, y), axes, random.uniform(0, 180))
        cv2.ellipse(nuclei, shape, int(random.integers(150, 255)), -1, cv2.LINE_AA)
    haematoxylin = 0.08 + nuclei / np.float32(200) * (1 + 0.1 * texture(2))
    density = cv2.transform(
        np.dstack([haematoxylin, eosin]), np.array([[0.65, 0.07], [0.80, 0.75], [0.29, 0.25]])
    )
    return (GLASS[0] * np.exp(-density)).round().astype(np.uint8)


def on_glass(pixels, width, height, x, y):
    """A larger picture of glass, with the pixels' corner at (x, y)."""
    picture = np.full((height, width, 3), GLASS, np.uint8)
    picture[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
    return picture


def shrink(pixels, step):
    height, width = pixels.shape[0] // step, pixels.shape[1] // step
    whole = pixels[: height * step, : width * step]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def write_image(path, pixels, **options):
    """A plain image, in the format of the suffix. It has no scale."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return Path(path)


def write_tiff(path, pixels, mpp=1.0, steps=(1, 4), **options):
    """A tiled pyramid with its scale in the resolution tags; lossless unless told otherwise."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    layout = {"tile": (128, 128), "compression": "zlib", "photometric": "rgb", "metadata": None}
    with tifffile.TiffWriter(path) as tiff:
        for step in steps:
            scale = {}
            if mpp is not None:
                per_cm = tuple(1e4 / step / np.broadcast_to(mpp, 2))
                scale = {"resolution": per_cm, "resolutionunit": "centimeter"}
            tiff.write(shrink(pixels, step), subfiletype=int(step > 1), **layout | scale | options)
    return Path(path)


def write_svs(path, pixels, mpp=1.0, steps=(1, 4), label=None, **options):
    """An Aperio slide with JPEG tiles, a thumbnail and, if one is given, a label and a macro."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    header = f"Aperio Image Library v12.0.0\n{pixels.shape[1]}x{pixels.shape[0]} JPEG Q=90"
    header += "|AppMag = 20" + ("" if mpp is None else f"|MPP = {mpp}")
    layout = {
        "tile": (128, 128),
        "compression": "jpeg",
        "compressionargs": {"level": 90},
        "description": header,
        "metadata": None,
    }
    with tifffile.TiffWriter(path) as tiff:
        for step in steps:
            tiff.write(shrink(pixels, step), **layout | options)
            if step == 1:
                tiff.write(shrink(pixels, 8), description=header, metadata=None)
        if label is not None:
            for name, kind in (("label", 1), ("macro", 9)):
                description = f"Aperio Image Library v12.0.0\n{name} {label.shape[1]}x{len(label)}"
                tiff.write(label, description=description, subfiletype=kind, metadata=None)
    return Path(path)


def corrupt_tile(path, x, y):
    """Overwrite, at every level, the tile that holds this full-resolution pixel."""
    with tifffile.TiffFile(path) as tiff:
        pages = [page for page in tiff.pages if page.is_tiled]
        spans = []
        for page in pages:
            step = pages[0].imagewidth / page.imagewidth
            row, column = int(y / step) // page.tilelength, int(x / step) // page.tilewidth
            index = row * page.chunked[1] + column
            spans.append((page.dataoffsets[index], page.databytecounts[index]))
    with Path(path).open("r+b") as file:
        for offset, length in spans:
            file.seek(offset)
            file.write(b"\x07" * length)
    return Path(path)
