import os
import shutil
import socket

import pytest
from builders.viewer import Viewer, answer, marked_slide, report, store, store_slide

from lobule.tables import write_table
from lobule.viewer.session import ReadingSession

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
def cases(out, slides):
    """The same results as two cases, one of which has a slide that could not be read."""
    write_table(
        out / "cohort.csv",
        ["slide", "case", "label", "pathologist"],
        [
            (slides / "a-agreed.svs", "S26-2", "B2 - fibroadenoma", "Okafor"),
            (slides / "c-missed.svs", "S26-2", "", "Okafor"),
            (slides / "b-unsure.tiff", "S26-1", "B5a DCIS", "Lind"),
            (slides / "d-failed.svs", "S26-1", "B5a DCIS", "Lind"),
        ],
    )
    return out


@pytest.fixture
def session(out):
    return ReadingSession(out)


@pytest.fixture
def start_viewer():
    started = []

    def start(*arguments, **options):
        started.append(Viewer(*arguments, **options))
        return started[-1]

    yield start
    for viewer in started:
        viewer.kill()


def installed(*names):
    """The path of a browser."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must run the browser tests, but there is no {names[0]} on PATH")
        pytest.skip(f"needs {names[0]} on PATH")
    return path


@pytest.fixture
def firefox(tmp_path):
    """Driven by Marionette, as Playwright cannot drive the Firefox that Debian ships."""
    path = installed("firefox-esr", "firefox")
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    driver = Marionette(
        port=port,
        bin=path,
        headless=True,
        prefs={"ui.prefersReducedMotion": 1},
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
    )
    driver.start_session()
    driver.set_window_rect(width=1280, height=900)
    yield driver
    driver.cleanup()


@pytest.fixture(scope="session")
def browser():
    chromium = installed("chromium", "chromium-browser")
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
