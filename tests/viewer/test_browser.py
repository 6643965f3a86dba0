"""The viewer as a reader uses it, in Chromium."""

import io
import re
import time

import numpy as np
import pytest
import shapely
from builders.viewer import PALE, answer, marked_slide, store, store_slide
from PIL import Image

from lobule.cohorts import read_cohort
from lobule.heatmap.grid import calls_of
from lobule.outlines import Outline, write_geojson
from lobule.tables import write_table

expect = pytest.importorskip("playwright.sync_api").expect

FLOATING = "#scale, #objectives, .navigator, #toast { opacity: 0 !important }"


def ids(page):
    return page.locator("#rows .id")


def open_slide(page, viewer, fragment):
    page.goto(f"{viewer.url}#slide={fragment}")
    expect(page.locator("#stage.lit")).to_be_visible()


def stage(page):
    picture = Image.open(io.BytesIO(page.locator("#stage").screenshot()))
    return np.asarray(picture.convert("RGB")).astype(int)


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max(), rows.max()] if rows.size else []


def eventually(check):
    """Tiles arrive in their own time, so a check of the picture is repeated until it holds."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            return check()
        except AssertionError:
            time.sleep(0.2)
    return check()


def test_the_worklist_is_ordered_searched_and_followed(page, out, start_viewer):
    page.goto(start_viewer(out).url)
    expect(ids(page)).to_have_text(["c-missed", "d-failed", "b-unsure", "a-agreed"])
    expect(page.locator("#rows .row").first).to_contain_text("Possible missed cancer")
    expect(page.locator("#rows img").first).to_have_js_property("naturalWidth", 192)
    assert "token" not in page.url

    page.keyboard.type("/invasion")
    expect(ids(page)).to_have_text(["b-unsure"])
    page.fill("#search", "")
    page.select_option("#by-status", "ok")
    expect(ids(page)).to_have_text(["c-missed", "a-agreed"])
    page.get_by_role("button", name="Possible missed cancers").click()
    expect(ids(page)).to_have_text(["c-missed"])
    page.get_by_role("button", name="All").click()

    for number in range(300):
        store(out, answer(f"new-{number}", "normal", probability=0.99))
    expect(page.locator("#tally")).to_contain_text("of 304 slides")
    assert page.locator("#rows .row").count() < 25
    page.locator("#scroller").focus()
    for key in ("End", "k", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#slide-id")).to_have_text("new-298")
    page.keyboard.press("j")
    expect(page.locator("#position")).to_have_text("301 of 302")
    page.keyboard.press("Escape")
    expect(page.locator("[aria-current=true] .id")).to_have_text("new-299")
    expect(page.locator("[aria-current=true]")).to_be_in_viewport()


@pytest.mark.parametrize("slide_id", ["c-missed", "b-unsure"])  # the second has oblong pixels
def test_the_heatmap_lies_on_the_right_pixels(page, out, slides, start_viewer, slide_id):
    store_slide(out, next(slides.glob(f"{slide_id}.*")), "invasive")
    open_slide(page, start_viewer(out), slide_id)
    page.add_style_tag(content=FLOATING)
    page.uncheck("#show-outlines")
    page.fill("#opacity", "1")

    def tint_covers_the_mark(at_least):
        page.uncheck("#show-heatmap")
        red, _, blue = stage(page).transpose(2, 0, 1)
        mark = box_of(blue - red > 60)
        page.check("#show-heatmap")
        red, green, _ = stage(page).transpose(2, 0, 1)
        assert mark
        assert box_of(red - green > 120) == pytest.approx(mark, abs=2)
        assert mark[2] - mark[0] >= at_least
        return mark

    left, top, right, bottom = eventually(lambda: tint_covers_the_mark(70))
    page.locator("#stage").hover(position={"x": (left + right) / 2, "y": (top + bottom) / 2})
    for _ in range(3):
        page.mouse.wheel(0, -100)
        page.wait_for_timeout(100)
    eventually(lambda: tint_covers_the_mark(100))
    page.keyboard.press("n")
    page.get_by_role("button", name="20×").click()
    expect(page.locator("#power")).to_have_text("20×")
    expect(page.locator("#scale-length")).to_have_text("50 µm")
    assert page.locator("#scale-bar").evaluate("bar => parseFloat(bar.style.width)") == 100
    left, _, right, _ = eventually(lambda: tint_covers_the_mark(198))
    assert right - left <= 201  # 100 µm at 0.5 µm to the pixel


def test_layers_lesions_patches_and_links(page, out, start_viewer):
    nucleus = Outline("nucleus", shapely.box(1300, 700, 1340, 740))
    write_geojson(out / "c-missed" / "nuclei.geojson", [nucleus])
    open_slide(page, start_viewer(out), "c-missed")
    page.fill("#opacity", "1")
    page.locator("#opacity").blur()

    def centre_is(colour):
        pixels = stage(page)
        assert pixels[pixels.shape[0] // 2, pixels.shape[1] // 2] == pytest.approx(colour, abs=25)

    page.keyboard.type("nn")
    expect(page.locator("#lesions .selected .named")).to_have_text("Benign")
    eventually(lambda: centre_is((0, 255, 255)))
    page.keyboard.down("Space")
    eventually(lambda: centre_is(PALE))
    page.keyboard.up("Space")
    page.select_option("#palette", "safe")
    eventually(lambda: centre_is((0, 114, 178)))
    page.uncheck("#show-benign")
    eventually(lambda: centre_is(PALE))

    page.keyboard.press("p")
    expect(page).to_have_url(re.compile(r"x=750\.0&y=350\.0&width="))
    page.locator("#stage").click()
    expect(page.locator("#patch .opinion")).to_have_text("Cancer 94%Invasive carcinoma")
    expect(page.locator("#patch .figure")).to_have_text(["3%", "3%", "3%", "91%"])
    expect(page.locator("#patch")).to_contain_text("needs the model that made this result")

    def a_nucleus_is_outlined():
        assert (np.abs(stage(page) - (57, 255, 136)).sum(axis=2) < 60).any()

    page.keyboard.press("u")
    eventually(a_nucleus_is_outlined)
    link, power = page.url, page.inner_text("#power")
    page = page.context.new_page()
    page.goto(link)
    expect(page.locator("#power")).to_have_text(power)
    eventually(lambda: centre_is((213, 94, 0)))
    eventually(a_nucleus_is_outlined)


def test_a_review_survives_a_kill_and_is_exported(page, out, start_viewer):
    viewer = start_viewer(out)
    open_slide(page, viewer, "c-missed")
    page.keyboard.type("nc")
    expect(page.locator("#lesions .selected")).to_contain_text("Confirmed")
    page.keyboard.press("n")
    page.locator(".relabel").get_by_text("DCIS").click()
    expect(page.locator("#lesions .selected")).to_contain_text("You: DCIS")
    page.keyboard.type("tFocal, 1 mm.")
    page.click("#agree")
    expect(page.locator("#review-state")).to_have_text("✓ Saved")

    viewer.kill()
    expect(page.locator("#trouble")).to_contain_text("has stopped")
    page.keyboard.type("j")
    page.keyboard.type("k")
    page = page.context.new_page()
    page.goto(start_viewer(out, port=viewer.port).url)
    expect(page.locator("#rows .reviewed")).to_have_text(["Invasive carcinoma"])
    page.keyboard.press("Enter")
    expect(page.locator("#note")).to_have_value("Focal, 1 mm.")
    expect(page.locator(".verdict")).to_have_text(["✓ Confirmed", "You: DCIS"])
    expect(page.context.pages[0].locator("#note")).to_have_value("Focal, 1 mm.")

    page.click("#export")
    (case,) = read_cohort(page.inner_text("#exported pre >> nth=0"))
    assert (case.id, case.label, case.annotations.exists()) == ("c-missed", "invasive", True)


def test_quick_keys_each_take_their_step(page, out, start_viewer):
    open_slide(page, start_viewer(out), "c-missed")
    expect(page.locator("#position")).to_contain_text("1 of")
    page.evaluate("""() => {
        for (const key of 'jjjk')
            document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
    }""")
    expect(page.locator("#position")).to_contain_text("3 of")


def test_one_tab_never_overwrites_another_unseen(page, out, start_viewer):
    viewer, other = start_viewer(out), page.context.new_page()
    for tab in (page, other):
        open_slide(tab, viewer, "b-unsure")
    page.keyboard.type("2tMy draft")
    other.keyboard.press("a")
    expect(page.locator("#history")).to_contain_text("DCIS")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("another tab")
    expect(page.locator("#note")).to_have_value("My draft")
    assert viewer.api("slide", slide="b-unsure").json()["case"]["reviewed"] == "dcis"
    page.click("#save")
    expect(other.locator("#note")).to_have_value("My draft")
    expect(other.locator("#history li")).to_have_count(2)


def test_blind_mode_hides_all_until_the_reader_has_answered(page, out, start_viewer):
    page.goto(start_viewer(out).url)
    page.select_option("#by-diagnosis", "invasive")
    expect(ids(page)).to_have_text(["c-missed"])
    page.check("#blind")
    expect(ids(page)).to_have_text(["a-agreed", "b-unsure", "c-missed", "d-failed"])
    expect(page.locator("#rows .dot")).to_have_count(0)
    page.get_by_text("c-missed").click()
    expect(page.locator("#stage.lit")).to_be_visible()
    expect(page.locator("#answer")).to_contain_text("Read the slide first")
    expect(page.locator("#answer")).to_contain_text("will not count as blind")
    is_drawn_on = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    assert not page.locator("#overlay").evaluate(is_drawn_on)
    page.keyboard.type("a3")
    page.get_by_role("button", name="Save and reveal").click()
    expect(page.locator("#answer .headline")).to_have_text("Probability of cancer 90%")
    expect(page.locator("#history li")).to_have_text([re.compile("DCIS(?!.*blind)")])
    assert page.locator("#overlay").evaluate(is_drawn_on)
    page.keyboard.press("k")
    expect(page.locator("#answer")).to_contain_text("Read the slide first")
    assert not page.locator("#overlay").evaluate(is_drawn_on)


def test_odd_names_stay_text_and_a_moved_slide_is_found(page, tmp_path, start_viewer):
    name, markup = "Müller &amp; #1 50%+", "<b>bold</b>"
    path = marked_slide(tmp_path / f"{name}.svs", (1, 1))
    store_slide(tmp_path / "out", path, status="review", reason=markup)
    moved = path.rename(tmp_path / "elsewhere.svs")
    page.goto(start_viewer(tmp_path / "out").url)
    expect(page.locator("#rows .reason")).to_have_text(markup)
    page.get_by_text(name).click()
    expect(page.locator("#slide-id")).to_have_text(name)
    expect(page.locator("#stage-notice")).to_contain_text("This slide has moved")
    page.fill("#note", markup)
    page.click("#agree")
    expect(page.locator("#history .note")).to_have_text(markup)
    page.fill("#stage-notice input", str(moved))
    with page.expect_response(re.compile("api/tile.*level=1[01]")) as tile:
        page.keyboard.press("Enter")
    assert tile.value.ok
    expect(page.locator("#stage-notice")).to_be_hidden()


def test_a_case_is_found_gone_through_and_answered(page, cases, start_viewer):
    viewer = start_viewer(cases)
    page.goto(viewer.url)
    expect(ids(page)).to_have_text(["S26-2", "S26-1"])
    expect(page.locator("#rows .words")).to_have_text(["B2 - fibroadenoma", "B5a DCIS"])
    page.fill("#search", "lind b5a")
    expect(ids(page)).to_have_text(["S26-1"])
    page.fill("#search", "")
    ids(page).first.click()
    current = page.locator("#case-slides [aria-current=true] strong")
    expect(current).to_have_text("c-missed")
    expect(page.locator("#lesions .lesion").first).to_contain_text(re.compile(r"1Invasive.*0.1 mm"))
    page.keyboard.type("6tLevels, please.")
    page.keyboard.press("Escape")
    page.keyboard.press("s")
    expect(current).to_have_text("a-agreed")
    expect(page.locator("#answer h2")).to_contain_text("a-agreed")
    expect(page.locator("#note")).to_have_value("Levels, please.")
    page.click("#save")
    expect(page.locator("#history")).to_contain_text("The case: Needs more work")
    page.click("#for-slide")
    expect(page.locator("#note")).to_have_value("")
    page.get_by_label("B3").check()
    page.click("#save")
    expect(page.locator("#history li")).to_have_count(2)
    page.get_by_role("button", name="Next in the worklist").click()
    expect(page.locator("#slide-id")).to_have_text("S26-1")
    page.get_by_role("link", name="Worklist", exact=True).click()
    expect(page.locator("#rows .reviewed")).to_have_text(["Needs more work"])


def test_the_worklist_is_filtered_by_the_tables_columns(page, out, slides, start_viewer):
    dates = ["2026-01-05", "2026-01-12", "2026-02-02"]
    listed = zip(sorted(slides.iterdir()), ["Lind", "Okafor", "Lind"], dates, strict=True)
    write_table(out / "cohort.csv", ["slide", "pathologist", "signed out"], listed)
    page.goto(start_viewer(out).url)
    page.get_by_label("pathologist").select_option("Lind")
    expect(ids(page)).to_have_text(["c-missed", "a-agreed"])
    page.get_by_label("signed out").select_option("2026-01")
    expect(ids(page)).to_have_text(["a-agreed"])


def test_unread_tissue_is_hatched_and_numbers_leave_lesions_clear(page, out, start_viewer):
    ink = Outline("unread: ink", shapely.box(200, 200, 800, 600))  # 300 × 200 µm
    write_geojson(out / "c-missed" / "unread.geojson", [ink])
    open_slide(page, start_viewer(out), "c-missed")
    page.add_style_tag(content=FLOATING + "#tiles { opacity: 0 }")

    def dark():
        return np.abs(stage(page) - (29, 22, 38)).sum(axis=2) < 150

    page.uncheck("#show-outlines")
    left, top, right, bottom = box_of(dark())
    assert (right - left) / (bottom - top) == pytest.approx(1.5, abs=0.05)
    assert 0.05 < dark()[top:bottom, left:right].mean() < 0.3
    page.uncheck("#show-unread")
    page.uncheck("#show-benign")
    assert not dark().any()
    red, green, _ = stage(page).transpose(2, 0, 1)
    left, top, right, bottom = box_of(red - green > 40)
    page.check("#show-outlines")
    assert dark()[: top - 5].sum() > 150
    assert not dark()[top + 4 : bottom - 4, left + 4 : right - 4].any()


def test_a_number_hides_no_neighbouring_lesion(page, out, slides, start_viewer):
    store_slide(out, slides / "c-missed.svs", "invasive", {(3, 7): "dcis", (2, 7): "invasive"})
    open_slide(page, start_viewer(out), "c-missed&x=750&y=350&width=4000")
    page.add_style_tag(content=FLOATING + "#tiles { opacity: 0 }")
    page.uncheck("#show-outlines")
    red, green, _ = stage(page).transpose(2, 0, 1)
    left, top, right, bottom = box_of(red - green > 40)
    page.check("#show-outlines")
    dark = np.abs(stage(page) - (29, 22, 38)).sum(axis=2) < 60
    assert dark.sum() > 300  # both numbers
    assert not dark[top + 3 : bottom - 3, left + 3 : right - 3].any()


def test_a_patch_is_called_as_python_calls_it(page, out, start_viewer):
    page.goto(start_viewer(out).url)
    patches = np.random.default_rng(0).multinomial(8, [0.25] * 4, 200) / 8  # with many ties
    script = "async (patches) => patches.map((await import('./static/words.js')).callOf)"
    assert page.evaluate(script, patches.tolist()) == calls_of(patches).tolist()


def test_a_double_click_saves_once(page, out, start_viewer):
    open_slide(page, start_viewer(out), "c-missed")
    page.keyboard.press("n")
    for saved, button in enumerate(["#agree", ".relabel button >> nth=0"], start=1):
        box = page.locator(button).bounding_box()
        page.mouse.move(box["x"] + 15, box["y"] + 10)
        page.mouse.down()
        page.mouse.up()
        # As when the save beats the second click.
        expect(page.locator("#history li")).to_have_count(saved)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    page.keyboard.type("2")
    page.click("#save")
    expect(page.locator("#history li")).to_have_text(
        [re.compile(f"^{said}") for said in ("Benign", "Lesion 1: Invasive", "Invasive")]
    )


def test_a_draft_belongs_to_its_reader(page, out, start_viewer):
    viewer = start_viewer(out, "--reader", "Ana")
    open_slide(page, viewer, "c-missed")
    page.keyboard.type("3tAna's draft")
    viewer.kill()
    viewer = start_viewer(out, "--reader", "Ben", "--blind", port=viewer.port)
    page.context.new_page().goto(viewer.url)  # which lets the first tab in again
    expect(page.locator("#reader")).to_have_text("Reader: Ben")
    expect(page.locator("#answer")).to_contain_text("Read the slide first")
    expect(page.locator("#note")).to_have_value("")
    expect(page.locator("#choices :checked")).to_have_count(0)
    viewer.kill()
    page.context.pages[1].goto(start_viewer(out, "--reader", "ana", port=viewer.port).url)
    expect(page.locator("#note")).to_have_value("Ana's draft")
