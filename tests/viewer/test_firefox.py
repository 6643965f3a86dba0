"""One reader's whole path through the viewer, in Firefox."""

import io

import numpy as np
import shapely
from builders.viewer import DARK
from PIL import Image

from lobule.outlines import Outline, write_geojson


def test_a_case_is_reviewed_in_firefox(firefox, cases, start_viewer):
    from marionette_driver import Wait

    def find(selector):
        return firefox.find_element("css selector", selector)

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return firefox.execute_script(script, [selector])

    def until(holds):
        Wait(firefox, timeout=30, interval=0.3).until(lambda _: holds())

    def press(keys):
        typing = firefox.actions.sequence("key", "keyboard")
        for key in keys:
            typing.key_down(key).key_up(key)
        typing.perform()

    def pixels_of(colour, within=40):
        picture = Image.open(io.BytesIO(firefox.screenshot(find("#stage"), format="binary")))
        return (np.abs(np.asarray(picture.convert("RGB"), int) - colour).sum(axis=2) < within).sum()

    ink = Outline("unread: ink", shapely.box(200, 200, 800, 600))
    write_geojson(cases / "c-missed" / "unread.geojson", [ink])
    firefox.navigate(start_viewer(cases).url)
    until(lambda: texts("#rows .id") == ["S26-2", "S26-1"])
    press("/fibroadenoma")
    until(lambda: texts("#rows .id") == ["S26-2"])
    find("#rows .id").click()
    until(lambda: texts("#answer .headline") == ["Probability of cancer 90%"])

    press("h")
    until(lambda: pixels_of(DARK) > 3000)  # the slide's own pixels
    press("h")
    until(lambda: pixels_of(DARK) < 300)  # the heatmap lies on them
    hatched = pixels_of((29, 22, 38), within=150)
    press("x")
    until(lambda: pixels_of((29, 22, 38), within=150) < hatched - 1000)

    press("nc")
    until(lambda: texts(".verdict") == ["✓ Confirmed"])
    press("s")
    until(lambda: "a-agreed" in "".join(texts("#answer h2")))
    press("5tAtypical.")
    find("#save").click()
    until(lambda: texts("#history strong") == ["The case: B3"])
    find("#home").click()
    until(lambda: texts("#rows .reviewed") == ["B3"])
