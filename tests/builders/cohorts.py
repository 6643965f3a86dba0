"""A drawn cohort whose four labels differ in the density of their nuclei."""

from builders.slides import draw_tissue, write_tiff

from lobule.tables import write_table

DENSITIES = {"normal": 300, "benign": 1500, "dcis": 4000, "invasive": 9000}


def write_field(path, label, seed, side=400):
    pixels = draw_tissue(side, side, seed=seed, nuclei_per_mm2=DENSITIES[label])
    return write_tiff(path, pixels)


def write_cohort(folder, each=4, folds=2, seed=0, rename=None, side=400):
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, label in enumerate(list(DENSITIES) * each):
        name = f"field-{seed + number}"
        write_field(folder / f"{name}.tif", label, seed + number, side)
        rows.append([f"{name}.tif", (rename or {}).get(label, label), name, number // 4 % folds])
    write_table(folder / "cohort.csv", ["slide", "label", "patient", "fold"], rows)
    return folder / "cohort.csv"
