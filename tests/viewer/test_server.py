import signal
import sys
from http.cookies import SimpleCookie

import pytest
from builders.viewer import Viewer, marked_slide, store_slide

from lobule.viewer.guard import MAX_BODY_BYTES, Guard


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    store_slide(folder / "out", marked_slide(folder / "one.svs", (1, 1)))
    store_slide(folder, marked_slide(folder / "outside.svs", (1, 1), seed=1))
    return folder


@pytest.fixture(scope="module")
def viewer(folder):
    viewer = Viewer(folder / "out")
    yield viewer
    viewer.kill()


TILE = "/api/tile?slide=one&level=8&column=0&row=0"


@pytest.mark.parametrize("target", ["/?", "/static/main.js?", "/api/worklist?", TILE + "&"])
def test_everything_needs_the_token(viewer, target):
    for token in ("", "token=", "token=wrong", "token=%C3%BC"):
        reply = viewer.request(target + token)
        assert (reply.status, reply.headers["Set-Cookie"]) == (403, None)
    assert viewer.request(f"{target}token={viewer.token}").status == 200


def test_the_first_visit_leaves_a_cookie_that_scripts_cannot_read(viewer):
    reply = viewer.request(f"/?token={viewer.token}")
    (cookie,) = SimpleCookie(reply.headers["Set-Cookie"]).values()
    assert cookie["httponly"]
    assert "default-src 'self'" in reply.headers["Content-Security-Policy"]
    assert viewer.request(TILE, headers={"Cookie": f"{cookie.key}={cookie.value}"}).status == 200
    assert viewer.request(TILE, headers={"Cookie": f"{cookie.key}=old"}).status == 403


def test_the_ticket_that_launches_a_browser_works_once():
    guard = Guard(None, 0)
    ticket = guard.ticket
    assert [guard._redeem(ticket), guard._redeem(ticket)] == [True, False]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "localhost.example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
    ],
)
def test_other_hosts_and_origins_are_refused_even_with_the_token(viewer, headers):
    assert viewer.api("worklist", headers=headers).status == 403
    assert viewer.api("blind", {"on": True}, headers).status == 403
    assert not viewer.api("worklist").json()["blind"]


def test_a_tunnel_may_arrive_on_another_port(viewer):
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert viewer.api("worklist", headers=tunnel).status == 200


@pytest.mark.parametrize(
    "path",
    ["/static/../routes.py", "/static/%2e%2e/routes.py", "/static/", "/one/result.json", "/docs"],
)
def test_no_other_path_is_served(viewer, path):
    assert viewer.request(f"{path}?token={viewer.token}").status == 404


def test_no_id_leads_out_of_the_results(viewer, folder):
    for slide in ("../outside", str(folder / "outside"), "..", "", "one/", "\0", "x" * 5000):
        for route in ("slide", "thumbnail"):
            assert viewer.api(route, slide=slide).status == 400


def test_a_link_among_the_results_is_not_followed(viewer, folder):
    result = store_slide(folder / "out", marked_slide(folder / "linked.svs", (1, 1), seed=2))
    (result / "regions.geojson").unlink()
    try:
        (result / "regions.geojson").symlink_to(folder / "outside" / "regions.geojson")
    except OSError:
        pytest.skip("needs the right to make links")
    assert viewer.api("slide", slide="linked").json()["lesions"] == []


def test_a_bad_review_is_explained_and_not_stored(viewer):
    fingerprint = viewer.api("slide", slide="one").json()["fingerprint"]
    good = {"slide": "one", "fingerprint": fingerprint, "diagnosis": "dcis", "after": 0}
    good["reader"] = ""
    for field, value in [("diagnosis", "x"), ("note", "n" * 10_001), ("note", "\ud800")]:
        reply = viewer.api("review", good | {field: value})
        assert (reply.status, reply.body.split(b":")[0]) == (400, field.encode())
    assert viewer.api("review", {}, {"Content-Length": str(MAX_BODY_BYTES + 1)}).status == 413
    assert viewer.api("slide", slide="one").json()["history"] == []


def test_a_port_in_use_gets_a_clear_message(viewer, folder, run_lobule):
    done = run_lobule("view", folder / "out", "--port", viewer.port, timeout=120)
    assert done.returncode == 1
    assert f"Port {viewer.port} is already in use" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_each_run_has_its_own_token_and_ends_quietly(viewer, folder, start_viewer):
    other = start_viewer(folder / "out")
    assert other.request(f"/?token={viewer.token}").status == 403
    other.process.send_signal(signal.SIGINT)
    assert other.process.communicate(timeout=60)[1] == ""
    assert other.process.returncode == 0
