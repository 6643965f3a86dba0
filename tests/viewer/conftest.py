import os
import shutil

import pytest
from builders.viewer import Viewer, answer, marked_slide, report, store, store_slide

from lobule.viewer.desk import Desk

LESIONS = {(3, 7): "invasive", (6, 2): "benign"}


@pytest.fixture(scope="session")
def _slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    marked_slide(folder / "a-agreed.svs", (1, 1), seed=1)
    marked_slide(folder / "b-unsure.tiff", (0.5, 1), seed=2)
    marked_slide(folder / "c-missed.svs", seed=3)
    return folder


@pytest.fixture
def slides(_slides, tmp_path):
    return shutil.copytree(_slides, tmp_path / "slides")


@pytest.fixture
def out(slides, tmp_path):
    """Four results, whose order by name is unlike their order of priority."""
    out = tmp_path / "out"
    agreed, unsure, missed = sorted(slides.iterdir())
    store_slide(out, agreed, "benign")
    store_slide(out, unsure, "dcis", status="review", reason="It cannot rule out invasion.")
    store_slide(out, missed, "invasive", LESIONS)
    store(out, answer("d-failed", None, "failed", reason="The file is empty.", settings={}))
    report(out, {agreed: "benign", unsure: "malignant", missed: "benign"})
    return out


@pytest.fixture
def desk(out):
    return Desk(out)


@pytest.fixture
def start_viewer():
    started = []

    def start(*arguments, **options):
        started.append(Viewer(*arguments, **options))
        return started[-1]

    yield start
    for viewer in started:
        viewer.kill()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        if os.environ.get("CI") == "true":
            pytest.fail("CI must run the browser tests, but there is no chromium on PATH")
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A tab in which no script may fail, and nothing may be fetched from elsewhere."""
    context = browser.new_context(viewport={"width": 1200, "height": 760}, reduced_motion="reduce")
    errors, requested = [], []
    context.on("weberror", lambda error: errors.append(error.error.stack))
    context.on("request", lambda request: requested.append(request.url))
    yield context.new_page()
    context.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "blob:", "data:")) for url in requested)
