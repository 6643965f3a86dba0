"""The HTTP interface between the page and the session. No request names a file to be served."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field, FiniteFloat

from lobule.errors import LobuleError
from lobule.geometry import Box
from lobule.labels import Diagnosis
from lobule.reviews import Answer, Review
from lobule.viewer.export import export_session
from lobule.viewer.session import ReadingSession
from lobule.viewer.tiles import jpeg

_STATIC = Path(__file__).with_name("static")
# Stated here, because on Windows the registry may call JavaScript plain text.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}


class _Submitted(BaseModel):
    slide: str = Field(max_length=1000)
    fingerprint: str
    reader: str  # whom the page was loaded for; the viewer may have been started again since
    diagnosis: Answer | None
    of_case: bool = False
    note: str = Field("", max_length=10_000)
    lesion: str = ""
    after: int


class _Place(BaseModel):
    slide: str = Field(max_length=1000)
    path: str = Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")


def build_app(session: ReadingSession) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.include_router(_pages())
    for router in (_findings(session), _pictures(session), _changes(session)):
        app.include_router(router, prefix="/api")
    for kind in (LobuleError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    return PlainTextResponse(message.encode(errors="replace"), 400)


def _json(content: Any) -> Response:
    # FastAPI's own encoder would take most of a second over 10,000 rows.
    return Response(json.dumps(content, separators=(",", ":")), media_type="application/json")


def _pages() -> APIRouter:
    router = APIRouter()
    files = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}

    @router.get("/")
    async def index() -> Response:
        page = await static("index.html")
        # Otherwise the browser finds the modules one layer of imports at a time.
        modules = (name for name in files if name.endswith(".js") and "/" not in name)
        page.headers["Link"] = ", ".join(f"<static/{name}>; rel=modulepreload" for name in modules)
        return page

    @router.get("/static/{name:path}")
    async def static(name: str) -> Response:
        if name not in files:
            return PlainTextResponse("There is no such page.", 404)
        path = files[name]
        return Response(path.read_bytes(), media_type=_TYPES.get(path.suffix, "text/plain"))

    return router


def _findings(session: ReadingSession) -> APIRouter:
    router = APIRouter()

    @router.get("/worklist")
    def worklist(since: str = "") -> Response:
        return _json(session.worklist.state(since))

    @router.get("/slide")
    def one_slide(slide: str) -> Response:
        return _json(session.slide(slide))

    @router.get("/nuclei")
    def nuclei(
        slide: str, x: FiniteFloat, y: FiniteFloat, width: FiniteFloat, height: FiniteFloat
    ) -> Response:
        return _json(session.nuclei(slide, Box(x, y, width, height)))

    @router.get("/grad-cam")
    def grad_cam(slide: str, row: int, column: int, diagnosis: Diagnosis) -> Response:
        return _json(session.grad_cam(slide, row, column, diagnosis))

    return router


def _pictures(session: ReadingSession) -> APIRouter:
    router = APIRouter()

    @router.get("/thumbnail")
    def thumbnail(slide: str) -> Response:
        return Response(
            session.files.thumbnail(session.results.find(slide)), media_type="image/jpeg"
        )

    @router.get("/tile")
    def tile(slide: str, level: int, column: int, row: int) -> Response:
        zoom = session.files.open(session.results.find(slide)).zoom
        if zoom is None:
            raise LobuleError("The slide cannot be shown.")
        return Response(jpeg(zoom.tile(level, column, row)), media_type="image/jpeg")

    return router


def _changes(session: ReadingSession) -> APIRouter:
    router = APIRouter()

    @router.post("/review")
    def review(submitted: _Submitted) -> Response:
        said = Review(**submitted.model_dump(exclude={"after"}))
        return _json(session.review(said, submitted.after)._asdict())

    @router.post("/blind")
    def blind(on: Annotated[bool, Body(embed=True)]) -> Response:
        session.set_blind(on)
        return _json({})

    @router.post("/locate")
    def locate(place: _Place) -> Response:
        return _json(
            {"others": session.files.locate(session.results.find(place.slide), place.path)}
        )

    @router.post("/export")
    def export() -> Response:
        written = export_session(session)
        return _json(
            asdict(written) | {"table": str(written.table), "answers": str(written.answers)}
        )

    return router
