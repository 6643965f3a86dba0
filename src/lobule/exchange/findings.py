"""One slide's stored result, with all that its three DICOM objects say alike."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import highdicom
import shapely
from pydicom import Dataset
from pydicom.uid import generate_uid

from lobule.diagnosis.result import Diagnosed, Lesion
from lobule.errors import LobuleError
from lobule.exchange import codes
from lobule.exchange.image import read_image_header
from lobule.heatmap import Heatmap
from lobule.labels import COLOURS, TITLES, Diagnosis
from lobule.outlines.outline import Area
from lobule.report import read_heatmap
from lobule.store.receipts import DIAGNOSE, UNCHECKED, is_intact, read_receipts

MANUFACTURER = "Lobule"
ALGORITHM = "Lobule (for research; not a medical device)"
SERIES_NUMBERS = {"report": 901, "lesions": 902, "heatmap": 903}


@dataclass(frozen=True)
class SlideFindings:
    result: Diagnosed
    heatmap: Heatmap
    outlines: list[tuple[Lesion, Area]]  # in full-resolution pixels
    image: Dataset
    diagnosed_at: datetime
    digest: str  # of the image's identity and of all that is exported

    def uid(self, *names: object) -> str:
        """The same for the same result, so that an archive keeps one copy of each object."""
        return generate_uid(entropy_srcs=[self.digest, *map(str, names)])

    def attributes(self, name: str) -> dict[str, Any]:
        """The keywords that each of highdicom's objects takes."""
        return {
            "series_instance_uid": self.uid(name, "series"),
            "series_number": SERIES_NUMBERS[name],
            "series_description": self.describe(name),
            "sop_instance_uid": self.uid(name),
            "instance_number": 1,
            "manufacturer": MANUFACTURER,
            "manufacturer_model_name": ALGORITHM,
            "software_versions": version("lobule"),
            "device_serial_number": self.result.model_hash,
            "content_date": self.diagnosed_at.date(),
            "content_time": self.diagnosed_at.time(),
            "specific_character_set": "ISO_IR 192",
        }

    def describe(self, name: str) -> str:
        """Within DICOM's 64 characters. The status is first, since viewers cut lists short."""
        status = "NEEDS REVIEW" if self.result.status == "review" else "ok"
        return f"Lobule {status}: {TITLES[self.result.diagnosis]}; research {name}"

    def label(self, title: str) -> str:
        """What a viewer lists beside a segment or an outline, often with nothing else."""
        return f"{title} (slide needs review)" if self.result.status == "review" else title

    @property
    def statement(self) -> str:
        result = self.result
        sentences = [
            f"{TITLES[result.diagnosis]}, with the status {result.status}.",
            result.reason,
            "An algorithm's result, for research. Lobule is not a medical device.",
        ]
        return " ".join(filter(None, sentences))

    @property
    def algorithm(self) -> highdicom.AlgorithmIdentificationSequence:
        return highdicom.AlgorithmIdentificationSequence(
            name=ALGORITHM,
            family=codes.ARTIFICIAL_INTELLIGENCE,
            version=self.diagnosed_by,
            parameters={"model": self.result.model_hash, "status": self.result.status},
        )

    @property
    def diagnosed_by(self) -> str:
        """The release that gave the result, which may be older than the one that exports it."""
        return self.result.settings.get("version", "unknown")


def read_findings(folder: Path, result: Diagnosed) -> SlideFindings:
    """Raises LobuleError if the result's files or its slide are not as they were."""
    image = read_image_header(result)
    heatmap = read_heatmap(folder)
    outlines = _read_outlines(folder, result)

    digest = hashlib.sha256(f"{image.SOPInstanceUID} {version('lobule')}".encode())
    digest.update(result.model_dump_json(exclude={"slide", "source", "settings"}).encode())
    digest.update(result.settings.get("version", "").encode())
    digest.update(heatmap.probabilities.tobytes())
    diagnosed_at = datetime.fromtimestamp(int((folder / "result.json").stat().st_mtime))
    return SlideFindings(result, heatmap, outlines, image, diagnosed_at, digest.hexdigest())


def _read_outlines(folder: Path, result: Diagnosed) -> list[tuple[Lesion, Area]]:
    """Outlines that someone has corrected must not be exported as the algorithm's."""
    path, receipt = folder / "regions.geojson", read_receipts(folder).get(DIAGNOSE)
    recorded = receipt.files.get(path.name, UNCHECKED) if receipt else UNCHECKED
    if is_intact(path, recorded):
        with suppress(ValueError, shapely.errors.GEOSException):
            shapes = shapely.get_parts(shapely.from_geojson(path.read_bytes()))
            return list(zip(result.lesions, shapes, strict=True))
    raise LobuleError(f"{path} is missing or was changed. Diagnose the slide again.")


def colour_of(diagnosis: Diagnosis) -> highdicom.color.CIELabColor:
    return highdicom.color.CIELabColor.from_rgb(*COLOURS.get(diagnosis, (160, 160, 160)))
