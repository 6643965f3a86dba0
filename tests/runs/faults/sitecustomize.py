"""Real faults at chosen moments, in the processes of a run. A slide's name chooses its fault."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

renames = 0


def _on_opening(slide):
    if slide.name.startswith("crash"):
        _segfault()
    elif slide.name.startswith("once") and not slide.with_suffix(".crashed").exists():
        slide.with_suffix(".crashed").touch()
        _segfault()
    elif slide.name.startswith("hang"):
        ctypes.PyDLL(None).sleep(3600)  # in native code, and holding the interpreter's lock
    elif slide.name.startswith("gate"):
        slide.with_suffix(".held").write_text(str(os.getpid()), encoding="utf-8")
        while not slide.with_suffix(".released").exists():
            time.sleep(0.02)


def _segfault():
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def _is_visible(source, target):
    return ".lobule" in source + target and ".partial" not in source


def _audit(event, arguments):
    global renames
    in_worker = "lobule.runs.work" in sys.modules
    if event == "open" and in_worker and str(arguments[0]).endswith(".svs"):
        _on_opening(Path(arguments[0]))
    elif event == "os.rename" and not in_worker and _is_visible(*map(str, arguments[:2])):
        renames += 1
        if str(renames) == os.environ.get("KILL_AT_RENAME"):
            os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(_audit)
