"""Time the viewer in Chromium: the first view of a slide, its tiles, and a long worklist.

    lobule diagnose reference.svs -o out
    python benchmarks/viewer.py out [--slide reference]

The first view runs from following a link, on a server that has just started, until every tile in
view is drawn. Tiles are timed twice: by the browser on a tour of the lesions, and level by level
on tissue, over as many connections as the page uses. The long worklist is one result, copied.
"""

import argparse
import http.client
import json
import math
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from lobule.labels import DIAGNOSES
from lobule.report import read_result, result_folder
from lobule.tables import write_table

CONNECTIONS, TILES_PER_LEVEL, STARTS, LONG_LIST = 4, 80, 5, 10_000
TILE_TIMES = """performance.getEntriesByType('resource')
    .filter(entry => entry.name.includes('api/tile')).map(entry => entry.duration)"""
# Playwright's own waiting polls up to 500 ms apart. Two frames later, the tiles have been painted.
FIRST_VIEW = """window.firstView = new Promise(done => new MutationObserver(() => {
    if (document.querySelector('#stage[aria-busy=false]'))
        requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now())));
}).observe(document, {subtree: true, attributeFilter: ['aria-busy']}))"""
SCROLL_AND_SEARCH = """() => {
    const timed = (action) => {
        const start = performance.now();
        action();
        document.body.offsetHeight;
        return performance.now() - start;
    };
    const [scroller, search, filters] = ['scroller', 'search', 'filters']
        .map(id => document.getElementById(id));
    const scroll = () => { scroller.scrollTop += 5000; scroller.onscroll(); };
    const type = (text) => () => { search.value = text; filters.oninput(); };
    const scrolls = Array.from({length: 50}, () => timed(scroll));
    return [scrolls, ['s', '1', '12', ''].map(type).map(timed)];
}"""


@contextmanager
def serving(out: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "lobule", "view", str(out), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            found = re.search(r"http://\S+", server.stdout.readline() if server.stdout else "")
            yield found[0] if found else sys.exit("The viewer did not start.")
        finally:
            server.kill()


@contextmanager
def tab(browser: Browser) -> Iterator[Page]:
    with closing(browser.new_context(viewport={"width": 1600, "height": 1000})) as context:
        context.add_init_script("performance.setResourceTimingBufferSize(100000)")
        yield context.new_page()


def fetch(address: str, route: str, **query: Any) -> tuple[bytes, float]:
    parts = urlsplit(address)
    start = time.perf_counter()
    with closing(http.client.HTTPConnection(parts.netloc)) as connection:
        connection.request("GET", f"/api/{route}?{parts.query}&{urlencode(query)}")
        response = connection.getresponse()
        body = response.read()
    if response.status != 200:
        sys.exit(body.decode())
    return body, 1000 * (time.perf_counter() - start)


def tell(what: str, milliseconds: list[float]) -> None:
    median, high, worst = np.percentile(milliseconds, [50, 95, 100])
    figures = f"median {median:6.0f}   95% {high:6.0f}   worst {worst:6.0f} ms"
    print(f"{what:32}{figures}   n = {len(milliseconds)}", flush=True)


def first_views(browser: Browser, out: Path, slide: str) -> None:
    starts, views = [], []
    for _ in range(STARTS):
        with tab(browser) as page:
            page.add_init_script(FIRST_VIEW)
            start = time.perf_counter()
            with serving(out) as address:
                starts.append(1000 * (time.perf_counter() - start))
                page.goto(f"{address}#{urlencode({'slide': slide})}", wait_until="commit")
                page.wait_for_selector("#stage[aria-busy=false]")
                views.append(page.evaluate("window.firstView"))
    tell("Command to printed address", starts)
    tell("First view (target 1000)", views)


def tour(browser: Browser, address: str, slide: str) -> None:
    with tab(browser) as page:
        page.goto(f"{address}#{urlencode({'slide': slide})}")
        page.wait_for_selector("#stage[aria-busy=false]")
        for key in ["n", "+", "+", "ArrowRight", "+", "+", "ArrowDown", "0"] * 4:
            page.keyboard.press(key)
            page.wait_for_timeout(500)
            page.wait_for_selector("#stage[aria-busy=false]")
        tell("Tiles on a tour (95%: 100)", page.evaluate(TILE_TIMES))


def levels(address: str, slide: str) -> None:
    found = json.loads(fetch(address, "slide", slide=slide)[0])
    image, heatmap = found["image"], found["heatmap"]
    finest = math.ceil(math.log2(max(image["width"], image["height"])))
    for level in range(finest, 8, -1):
        mpp = image["mpp"] * 2 ** (finest - level)
        per_patch = heatmap["patch_um"] / (mpp * image["tile"])
        tiles = sorted(
            {(int(c * per_patch), int(r * per_patch)) for r, c, *_ in heatmap["patches"]}
        )
        chosen = random.Random(0).sample(tiles, min(TILES_PER_LEVEL, len(tiles)))
        queries = [{"slide": slide, "level": level, "column": c, "row": r} for c, r in chosen]
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            times = list(pool.map(lambda query: fetch(address, "tile", **query)[1], queries))
        tell(f"  tiles at {mpp:.1f} µm/px", times)


def long_worklist(browser: Browser, folder: Path) -> None:
    result = read_result(folder)
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        for number in range(LONG_LIST):
            copy = result.model_copy(update={"slide": f"s{number}", "lesions": result.lesions[:20]})
            (out / copy.slide).mkdir()
            (out / copy.slide / "result.json").write_text(copy.model_dump_json(), encoding="utf-8")
        rows = [(f"s{number}.svs", DIAGNOSES[number % 4]) for number in range(LONG_LIST)]
        write_table(out / "cohort.csv", ["slide", "label"], rows)
        with serving(out) as address, tab(browser) as page:
            page.goto(address, wait_until="commit")
            page.wait_for_selector("#rows .row")
            tell(f"{LONG_LIST} slides: first rows", [page.evaluate("performance.now()")])
            page.get_by_text(f"of {LONG_LIST:,} slides").wait_for(timeout=300_000)
            tell("  all listed", [page.evaluate("performance.now()")])
            scrolls, searches = page.evaluate(SCROLL_AND_SEARCH)
            tell("  a jump of the scroll bar", scrolls)
            tell("  a key in the search box", searches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--slide", default="reference")
    given = parser.parse_args()
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        first_views(browser, given.out, given.slide)
        with serving(given.out) as address:
            tour(browser, address, given.slide)
        with serving(given.out) as address:
            levels(address, given.slide)
        long_worklist(browser, result_folder(given.out, given.slide))


if __name__ == "__main__":
    main()
