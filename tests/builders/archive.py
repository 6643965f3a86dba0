"""A real Orthanc on loopback, and DICOM slides with a patient and a place on the glass."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pydicom
import pytest
from builders.runs import wait_for
from builders.scanners import write_dicom
from pydicom.uid import generate_uid

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
USER, PASSWORD = "reader", "secret-for-a-test"
ORIGIN_MM = (25.0, 50.0)


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if path is None:
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must run the tests that need {name}")
        pytest.skip(f"needs {name}: Debian's orthanc, orthanc-dicomweb and dicom3tools")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def orthanc(folder, lua="", **settings):
    """Yield the address of its DICOMweb service."""
    port = free_port()
    (folder / "filter.lua").write_text(lua, encoding="utf-8")
    configuration = {
        "HttpPort": port,
        "HttpBindAddresses": ["127.0.0.1"],  # older releases ignore this
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {USER: PASSWORD},
        "StorageDirectory": str(folder / "storage"),
        "Plugins": [str(PLUGIN)],
        "LuaScripts": [str(folder / "filter.lua")],
    }
    (folder / "orthanc.json").write_text(json.dumps(configuration | settings), encoding="utf-8")
    log = folder / "orthanc.log"
    command = [program("Orthanc"), folder / "orthanc.json"]
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            wait_for(lambda: b"has started" in log.read_bytes() or process.poll() is not None)
            assert process.poll() is None, log.read_text(encoding="utf-8")
            yield f"http://127.0.0.1:{port}/dicom-web"
        finally:
            process.kill()


def write_study(folder, pixels, mpp=1.0, **attributes):
    """A slide named like its folder. An attribute given as None is left out."""
    folder = Path(folder)
    specimen, origin = pydicom.Dataset(), pydicom.Dataset()
    specimen.SpecimenIdentifier, specimen.SpecimenUID = "S-1", generate_uid()
    specimen.IssuerOfTheSpecimenIdentifierSequence = specimen.SpecimenPreparationSequence = []
    origin.XOffsetInSlideCoordinateSystem, origin.YOffsetInSlideCoordinateSystem = ORIGIN_MM
    header = {
        "SpecificCharacterSet": "ISO_IR 100",
        "Modality": "SM",
        "PatientName": "Tëst^Pätient",
        "PatientID": "007",
        "StudyInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "PositionReferenceIndicator": "SLIDE_CORNER",
        "ContainerIdentifier": "S-1-A",
        "IssuerOfTheContainerIdentifierSequence": [],
        "ContainerTypeCodeSequence": [],
        "SpecimenDescriptionSequence": [specimen],
        "ImageOrientationSlide": [0, -1, 0, -1, 0, 0],
        "TotalPixelMatrixOriginSequence": [origin],
    } | attributes
    paths = write_dicom(folder, pixels, [f"{folder.name}.dcm", "half.dcm"], mpp)
    for path in paths:
        dataset = pydicom.dcmread(path)
        dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness = 0.004
        dataset.update({key: value for key, value in header.items() if value is not None})
        for keyword in [key for key, value in header.items() if value is None]:
            dataset.pop(keyword, None)
        dataset.save_as(path)
    return paths[0]
