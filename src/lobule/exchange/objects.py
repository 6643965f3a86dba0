"""A slide's three DICOM objects, and their files."""

from pathlib import Path

from pydicom import Dataset

from lobule.exchange.annotations import lesion_annotations
from lobule.exchange.findings import ALGORITHM, SERIES_NUMBERS, SlideFindings
from lobule.exchange.segmentation import heatmap_segmentation
from lobule.exchange.structured_report import structured_report
from lobule.store.files import check_replaceable, replacing_file


def build_objects(findings: SlideFindings) -> dict[str, Dataset]:
    """By name. The report is first, so that an archive never has outlines without their status."""
    objects = {"report": structured_report(findings)}
    if findings.outlines:
        objects["lesions"] = lesion_annotations(findings)
    objects["heatmap"] = heatmap_segmentation(findings)
    for dataset in objects.values():
        _drop_time_of_export(dataset)
    return objects


def _drop_time_of_export(dataset: Dataset) -> None:
    """So that a second export gives the same bytes under the same UID."""
    del dataset.InstanceCreationDate, dataset.InstanceCreationTime
    for equipment in dataset.ContributingEquipmentSequence:
        equipment.pop("ContributionDateTime", None)


def write_objects(folder: Path, objects: dict[str, Dataset]) -> dict[Path, Dataset]:
    """Replace an earlier export whole. Raises LobuleError if a file there is not Lobule's."""
    paths = {name: folder / f"{name}.dcm" for name in SERIES_NUMBERS}
    for path in paths.values():
        check_replaceable(path, ALGORITHM)
    for name, path in paths.items():
        if name in objects:
            with replacing_file(path) as partial:
                objects[name].save_as(partial, enforce_file_format=True)
        else:
            path.unlink(missing_ok=True)
    return {paths[name]: dataset for name, dataset in objects.items()}
