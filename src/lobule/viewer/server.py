"""Serving the viewer on the loopback address until it is interrupted."""

import errno
import os
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from lobule.errors import LobuleError
from lobule.viewer.session import ReadingSession

HOST = "127.0.0.1"
USUAL_PORT = 8765


def view(
    out: str | Path,
    port: int | None = None,
    *,
    blind: bool = False,
    reader: str = "",
    cohort: str | Path | None = None,
    model: str | Path | None = None,
    browser: bool = False,
) -> None:
    """Print the viewer's address and serve the results in `out` until Ctrl+C.

    With no `port`, the usual one is taken if it is free, and otherwise any. The filled cells
    of `cohort` amend the slides' rows, and `model` is the model's folder if that has moved.
    Raises LobuleError if `out` holds no results or the port is in use.
    """
    import uvicorn

    from lobule.viewer.guard import Guard
    from lobule.viewer.routes import build_app

    session = ReadingSession(
        Path(out),
        reader=reader,
        blind=blind,
        cohort=Path(cohort) if cohort else None,
        model=Path(model) if model else None,
    )
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        guard = Guard(build_app(session), port)
        config = uvicorn.Config(
            guard,
            ws="none",
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        address = f"http://{HOST}:{port}/?token="
        print(f"Open {address}{guard.token}\nPress Ctrl+C to stop.", flush=True)
        if browser and _has_screen():
            launch = threading.Thread(target=webbrowser.open, args=[address + guard.ticket])
            launch.daemon = True
            launch.start()
        # In a thread of its own, because a notebook's main thread already runs an event loop.
        server = uvicorn.Server(config)
        serving = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        serving.start()
        with suppress(KeyboardInterrupt):
            while serving.is_alive():
                serving.join(0.5)
        server.should_exit = True
        serving.join()


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        cause = "is already in use" if in_use else f"cannot be used ({error})"
        raise LobuleError(
            f"Port {port} {cause}. Choose another with --port, or leave that out for any free one."
        ) from error
    # Without this, a tile's last packet waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
