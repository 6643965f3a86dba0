"""An HDF5 file of one slide's embeddings, as other tools lay it out."""

from pathlib import Path
from typing import Literal, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from lobule.geometry import Floats
from lobule.patches import Optics
from lobule.slides import Slide
from lobule.store.files import writing

Layout = Literal["clam", "stamp"]
FORMAT_VERSION = 1
MPP_AT_1X = 10  # by TRIDENT's rule, 0.5 µm/px is 20×
CHUNK_ROWS = 64


class EmbeddingFile:
    """Rows are written as they come, so that memory stays flat. Raises OutputError."""

    def __init__(self, path: Path, layout: Layout, slide: Slide, optics: Optics) -> None:
        self.rows = 0
        self._path, self._layout, self._slide, self._optics = path, layout, slide, optics
        self._places: list[NDArray[np.intp]] = []

    def __enter__(self) -> Self:
        with writing(self._path.parent):
            # Nobody else has the file yet, and some clusters' file systems cannot lock.
            self._file = h5py.File(self._path, "w", locking=False)
        return self

    def __exit__(self, *exception: object) -> None:
        with writing(self._path.parent):
            self._file.close()

    def add(self, places: NDArray[np.intp], embeddings: Floats) -> None:
        """`places` has each patch's row and column in the slide's grid."""
        name = "feats" if self._layout == "stamp" else "features"
        width = embeddings.shape[1]
        with writing(self._path.parent):
            if name not in self._file:
                self._file.create_dataset(
                    name, (0, width), np.float32, maxshape=(None, width), chunks=(CHUNK_ROWS, width)
                )
            self._file[name].resize(self.rows + len(places), axis=0)
            self._file[name][self.rows :] = embeddings
        self.rows += len(places)
        self._places.append(places)

    def finish(self, slide_id: str, extractor: str, **about: str | bool) -> None:
        """Write the patches' corners and the attributes."""
        corners_um = np.concatenate(self._places)[:, ::-1] * self._optics.patch_um
        with writing(self._path.parent):
            self._file.attrs.update(about, format_version=FORMAT_VERSION, extractor=extractor)
            if self._layout == "stamp":
                self._describe_for_stamp(corners_um)
            else:
                self._describe_for_clam(corners_um, slide_id)
                self._file["features"].attrs.update(name=slide_id, encoder=extractor)

    def _describe_for_clam(self, corners_um: Floats, slide_id: str) -> None:
        """CLAM reads `patch_size` at `patch_level`, and TRIDENT at `target_magnification`.

        Both are given as full resolution, so that one file serves the two.
        """
        slide = self._slide
        # Rounded down, or tools that divide `coords` by it would put two patches in one cell.
        side = int(self._optics.patch_um / max(slide.mpp_x, slide.mpp_y) + 1e-6)
        magnification = round(MPP_AT_1X / slide.mpp_x)
        self._file["coords"] = np.rint(corners_um / (slide.mpp_x, slide.mpp_y)).astype(np.int64)
        self._file["coords"].attrs.update(
            name=slide_id,
            patch_level=0,
            patch_size=side,
            patch_size_level0=side,
            level0_magnification=magnification,
            target_magnification=magnification,
            level0_width=slide.width,
            level0_height=slide.height,
            overlap=0,
        )

    def _describe_for_stamp(self, corners_um: Floats) -> None:
        self._file["coords"] = corners_um.astype(np.float32)
        self._file.attrs.update(
            feat_type="tile",
            unit="um",
            tile_size_um=self._optics.patch_um,
            tile_size_px=round(self._optics.window_px / self._optics.patches),
        )
