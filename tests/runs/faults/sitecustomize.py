"""Real faults at chosen moments, in the processes of a run. A slide's name chooses its fault."""

import ctypes
import os
import sys
import time
from pathlib import Path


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


def _audit(event, arguments):
    in_worker = hasattr(sys.modules.get("lobule.runner.worker"), "_steps")
    if event == "open" and in_worker and str(arguments[0]).endswith(".svs"):
        _on_opening(Path(arguments[0]))
    elif (
        event.startswith("socket.") and event != "socket.gethostname" and "SOCKET_LOG" in os.environ
    ):
        Path(os.environ["SOCKET_LOG"]).write_text(f"{event} {arguments}", encoding="utf-8")


sys.addaudithook(_audit)
