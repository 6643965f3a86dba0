"""Read the files of `lobule embed` with another project's loader.

    pip install torchmil
    lobule embed slide.svs -o out
    python benchmarks/embeddings_peer.py out

torchmil's data sets read the files of CLAM and TRIDENT.
"""

import sys
from pathlib import Path

import h5py
from torchmil.datasets import ProcessedMILDataset


def main(out: Path) -> None:
    folder = str(out / "embeddings")
    bags = ProcessedMILDataset(
        features_path=folder, coords_path=folder, bag_keys=["X", "coords"], file_ext=".h5"
    )
    for number, name in enumerate(bags.get_bag_names()):
        features, corners = bags[number]["X"], bags[number]["coords"]
        with h5py.File(Path(folder, f"{name}.h5")) as file:
            cells = corners // file["coords"].attrs["patch_size_level0"]
        assert len(features) == len(cells.unique(dim=0))
        assert features.isfinite().all()
        print(f"{name}: {len(features)} patches of {features.shape[1]} features")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
