"""A run writes nothing outside its output, and opens no connection."""

import sys

import psutil
import pytest
from builders.runs import held_at, release, started

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX's folders")

PLACES = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


def test_a_run_leaves_no_trace_and_calls_nobody(command, slide, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")  # set here by importing Lobule
    monkeypatch.delenv("CI", raising=False)  # which some libraries take for consent withheld
    variables = dict.fromkeys(PLACES, str(home)) | {"SOCKET_LOG": str(home / "sockets")}
    slides = [slide("a", mpp=0.75), gate := slide("gate", mpp=0.75)]
    with started(*command.line, *slides, "--workers", 1, **variables) as process:
        # The log has only Python's sockets. By now, a native library's would be open.
        for member in (held_at(gate), psutil.Process(process.pid)):
            assert member.net_connections("inet") == []
        release(gate)
        assert process.wait() == 0
    assert list(home.iterdir()) == []
    assert {path.name for path in tmp_path.iterdir()} == {"home", "slides", "out"}
