"""Output folders with chosen answers, and a viewer running on one."""

import http.client
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np
import shapely
from builders.results import result_of as answer
from builders.slides import write_svs, write_tiff

from lobule.cohorts import fingerprint
from lobule.diagnosis.result import Lesion, Source
from lobule.heatmap.grid import Heatmap
from lobule.labels import DIAGNOSES
from lobule.outlines import Outline, write_geojson
from lobule.report.stored import write_heatmap, write_result
from lobule.reviews import Review
from lobule.slides import open_slide
from lobule.tables import write_table
from lobule.viewer.tiles import jpeg

PATCH_UM = 100
PALE, DARK, LABEL_GREEN = (230, 230, 230), (40, 40, 160), (0, 255, 0)
MARKED = (3, 7)  # the row and column of the one patch that is dark


def marked_slide(path, mpp=(0.5, 0.5), seed=0):
    """1050 × 830 µm, pale but for one patch. An SVS file also has a green label and macro."""
    across, down = mpp
    pixels = np.full((round(830 / down), round(1050 / across), 3), PALE, np.uint8)
    top, left = (index * PATCH_UM for index in MARKED)
    rows = slice(round(top / down), round((top + PATCH_UM) / down))
    pixels[rows, round(left / across) : round((left + PATCH_UM) / across)] = DARK
    pixels[:8, 8 * seed : 8 * seed + 8] = 0  # so that no two are the same file
    if path.suffix == ".svs":
        return write_svs(path, pixels, across, label=np.full((200, 200, 3), LABEL_GREEN, np.uint8))
    return write_tiff(path, pixels, mpp)


def store(out, result):
    folder = out / result.slide
    folder.mkdir(parents=True, exist_ok=True)
    write_result(folder, result)
    return folder


def store_slide(out, path, diagnosis="invasive", lesions=None, origin=(0, 0), **more):
    """A full result. `lesions` maps (row, column) to a diagnosis; all else is normal."""
    lesions = {MARKED: diagnosis} if lesions is None else lesions
    with open_slide(path) as slide:
        size = {name: getattr(slide, name) for name in ("width", "height", "mpp_x", "mpp_y")}
        source = Source(path=str(path), details={"origin_px": list(origin)}, **size)
        grid = tuple(np.ceil(np.array(slide.bounds[:1:-1]) / PATCH_UM).astype(int))
        overview = slide.read(slide.bounds, 3.5)
    probabilities = np.tile(np.float32([0.97, 0.01, 0.01, 0.01]), (*grid, 1))
    outlines, listed = [], []
    width, height = round(PATCH_UM / source.mpp_x), round(PATCH_UM / source.mpp_y)
    for (row, column), name in lesions.items():
        probabilities[row, column] = np.roll([0.91, 0.03, 0.03, 0.03], DIAGNOSES.index(name))
        x, y = column * width, row * height
        outlines.append(Outline(name, shapely.box(x, y, x + width, y + height)))
        box = {"x": x, "y": y, "width": width, "height": height}
        box |= {"number": len(listed) + 1, "size_mm": 0.14}
        listed.append(Lesion(diagnosis=name, probability=0.91, area_mm2=0.01, **box))
    settings = {"fingerprint": fingerprint(path), "mpp": None}
    folder = store(
        out, answer(path.stem, diagnosis, source=source, lesions=listed, settings=settings, **more)
    )
    write_heatmap(folder, Heatmap(PATCH_UM, probabilities, np.ones(grid)))
    write_geojson(folder / "regions.geojson", outlines, origin)
    (folder / "thumbnail.jpg").write_bytes(jpeg(overview))
    return folder


def report(out, labels):
    """The reported diagnoses, by slide file."""
    rows = [(str(path), label, f"p{n}", "North") for n, (path, label) in enumerate(labels.items())]
    write_table(out / "cohort.csv", ["slide", "label", "patient", "site"], rows)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


class Viewer:
    """`lobule view` in a process of its own."""

    def __init__(self, out, *options, port=0):
        command = [sys.executable, "-m", "lobule", "view", str(out), "--port", str(port), *options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        found = re.search(r"http://127.0.0.1:(\d+)/\?token=(\S+)", self.process.stdout.readline())
        assert found, self.process.communicate()[1]
        self.url, self.port, self.token = found[0], int(found[1]), found[2]

    def request(self, target, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Content-Type": "application/json", **(headers or {})}
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, target, content, headers)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def api(self, route, body=None, headers=None, **query):
        target = f"/api/{route}?{urlencode(query | {'token': self.token})}"
        return self.request(target, body, headers)

    def kill(self):
        if self.process.returncode is None:
            self.process.kill()
            errors = self.process.communicate()[1]
            assert "Traceback" not in errors, errors


def give(session, slide_id, diagnosis, note="", lesion=None):
    """Review a slide, or the lesion at an index of its list, as the page does."""
    slide = session.slide(slide_id)
    subject = slide if lesion is None else slide["lesions"][lesion]
    after = subject["review"]["number"] if subject["review"] else 0
    key = subject.get("key", "")
    review = Review(slide_id, slide["fingerprint"], session.reader, diagnosis, note, key)
    assert session.review(review, after).stored


def give_case(session, slide_id, diagnosis, note=""):
    """Review the case that a slide is in, as the page does."""
    case = session.slide(slide_id)["case"]
    review = Review(slide_id, case["fingerprint"], session.reader, diagnosis, note, of_case=True)
    assert session.review(review, case["review"]["number"] if case["review"] else 0).stored


def rows(session):
    """The worklist, by the cases' names."""
    session.results.scan()
    return {row["name"]: row for row in session.worklist.state()["rows"]}
