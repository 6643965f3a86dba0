"""Sending to a real Orthanc, and to small servers that answer as it would not."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pydicom
import pytest
import shapely
from builders.archive import PASSWORD, USER, free_port, orthanc, write_study
from builders.runs import contents_of
from typer.testing import CliRunner

import lobule
from lobule.cli import app
from lobule.outlines import read_outlines
from lobule.slides import open_slide

highdicom = pytest.importorskip("highdicom")
dicomweb_client = pytest.importorskip("dicomweb_client")

REJECT_ONE_PATIENTS_OUTLINES = """
function ReceivedInstanceFilter(dicom, origin, info)
  return assert(dicom.Modality ~= 'ANN' or dicom.PatientID ~= 'rejected')
end
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with orthanc(tmp_path_factory.mktemp("orthanc"), REJECT_ONE_PATIENTS_OUTLINES) as url:
        yield url


@pytest.fixture
def client(url):
    from dicomweb_client.session_utils import create_session_from_user_pass

    return dicomweb_client.DICOMwebClient(url, create_session_from_user_pass(USER, PASSWORD))


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    monkeypatch.setenv("LOBULE_DICOMWEB_USER", USER)
    monkeypatch.setenv("LOBULE_DICOMWEB_PASSWORD", PASSWORD)
    monkeypatch.delenv("LOBULE_DICOMWEB_TOKEN", raising=False)


@contextmanager
def answering(status, body=b"", headers=()):
    """Yield the address of a server that always answers so, and the requests' headers."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(self.headers)
            self.send_response(status)
            for header in ({"Content-Type": "application/dicom+json"} | dict(headers)).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def area_in(path):
    return shapely.union_all([outline.shape for outline in read_outlines(path)])


def send(out, folder, url):
    return CliRunner().invoke(app, ["export", str(out), "--dicom", str(folder), "--send", url])


def test_a_real_scans_objects_come_back_once_with_the_outlines_on_the_tumour(
    data, url, client, tmp_path
):
    tumour = area_in(data / "scans" / "A03-8.xml")
    with open_slide(data / "scans" / "A03-8.tiff") as scan:
        mpp = 4 * scan.mpp_x
        path = write_study(tmp_path / "scan", scan.read(scan.bounds, mpp), round(mpp, 4))
    lobule.diagnose(path, tmp_path / "out", second_opinion=False)
    slide = pydicom.dcmread(path)
    client.store_instances([slide])

    for _ in range(2):
        done = send(tmp_path / "out", tmp_path / "dicom", url)
        assert (done.exit_code, done.stdout.count(": stored")) == (0, 3), done.stdout
    fetched = client.retrieve_study(slide.StudyInstanceUID)
    assert sorted(dataset.Modality for dataset in fetched) == ["ANN", "SEG", "SM", "SR"]
    for file in (tmp_path / "dicom" / "scan").iterdir():
        assert pydicom.dcmread(file) in fetched
    assert not any(PASSWORD.encode() in content for content in contents_of(tmp_path).values())

    [found] = client.search_for_series(slide.StudyInstanceUID, search_filters={"Modality": "ANN"})
    series = pydicom.Dataset.from_json(found).SeriesInstanceUID
    [dataset] = client.retrieve_series(slide.StudyInstanceUID, series)
    annotations = highdicom.ann.MicroscopyBulkSimpleAnnotations.from_dataset(dataset)
    to_pixels = highdicom.spatial.ReferenceToImageTransformer.for_image(
        slide, for_total_pixel_matrix=True
    )
    groups = annotations.get_annotation_groups()
    rings = [ring for group in groups for ring in group.get_graphic_data("3D")]
    lesions = shapely.union_all([shapely.Polygon(to_pixels(ring)[:, :2]) for ring in rings])
    assert lesions.buffer(0.1).covers(area_in(tmp_path / "out" / "scan" / "regions.geojson"))
    lesions = shapely.transform(lesions, lambda points: 4 * points)
    assert (lesions & tumour).area > 0.5 * tumour.area


def test_an_object_that_the_archive_refuses_is_named(url, client, model, biopsy, tmp_path):
    path = write_study(tmp_path / "core", biopsy, PatientID="rejected")
    lobule.diagnose(path, tmp_path / "out", model=model)
    done = send(tmp_path / "out", tmp_path / "dicom", url)
    assert done.exit_code == 1
    for line in ("report.dcm: stored", "lesions.dcm: NOT stored", "heatmap.dcm: stored"):
        assert line in done.stdout
    assert len(client.retrieve_study(pydicom.dcmread(path).StudyInstanceUID)) == 2


def test_a_wrong_password_fails_each_object_and_keeps_the_files(out, url, tmp_path, monkeypatch):
    monkeypatch.setenv("LOBULE_DICOMWEB_PASSWORD", "mistyped")
    done = send(out, tmp_path, url)
    assert (done.exit_code, done.stdout.count("NOT stored. The archive answered 401")) == (1, 3)
    assert "mistyped" not in done.output
    assert len(contents_of(tmp_path)) == 3


def test_an_address_that_is_not_the_services_root_is_named(out, url, tmp_path):
    [slide] = lobule.export(out, tmp_path, send=url.removesuffix("/dicom-web"))
    assert ["root of its DICOMweb" in cause for cause in slide.unsent.values()] == [True] * 3


REFUSAL = {"00081198": {"vr": "SQ", "Value": [{"00081197": {"vr": "US", "Value": [0x0122]}}]}}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((202, json.dumps(REFUSAL).encode()), "does not take this kind of object"),
        ((409, json.dumps(REFUSAL).encode()), "does not take this kind of object"),
        ((409, b"no"), "answered 409"),
        ((503,), "answered 503"),
        ((200, b"<h1>Sign in</h1>", {"Content-Type": "text/html"}), "did not confirm"),
        ((200, b"[1]"), "not DICOMweb's"),
        ((307, b"", {"Location": "/elsewhere"}), "redirects"),
    ],
)
def test_only_a_confirmation_counts_as_stored(out, tmp_path, monkeypatch, answer, cause):
    monkeypatch.setenv("LOBULE_DICOMWEB_TOKEN", "abc\n")
    with answering(*answer) as (address, seen):
        [slide] = lobule.export(out, tmp_path, send=address)
    assert slide.status == "failed"
    assert [cause in said for said in slide.unsent.values()] == [True] * 3
    assert seen[0]["Authorization"] == "Bearer abc"


def test_an_archive_that_is_down(out, tmp_path):
    [slide] = lobule.export(out, tmp_path, send=f"http://127.0.0.1:{free_port()}")
    assert ["cannot be reached" in cause for cause in slide.unsent.values()] == [True] * 3


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1/x", "http://127.0.0.1:x", "http://me:hidden@127.0.0.1", "http://127.0.0.1?hidden"],
)
def test_an_unusable_address_stops_the_export_and_is_not_repeated(out, tmp_path, address):
    with pytest.raises(lobule.LobuleError, match="address") as raised:
        lobule.export(out, tmp_path, send=address)
    assert "hidden" not in str(raised.value)
    assert not contents_of(tmp_path)
