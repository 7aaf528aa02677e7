"""The routes: the page's own files, its calls, the rows' images, and the download."""

import json
import shutil
import tempfile
from pathlib import Path

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from labelproof._util.errors import InputError
from labelproof._util.options import from_shell
from labelproof.review.export import write_export
from labelproof.review.server.calls import CALLS
from labelproof.review.server.guard import Guard
from labelproof.review.session.cards import Json
from labelproof.review.session.pictures import SIDES, picture
from labelproof.review.session.session import ConflictError, Session

PAGE = Path(__file__).parent.parent / "page"
# Python would look these up in Windows' registry, which may call a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def make_app(session: Session, token: str) -> ASGIApp:
    files = {file.name: file for file in PAGE.iterdir() if file.suffix in _TYPES}

    def page_file(request: Request) -> Response:
        if (file := files.get(request.path_params.get("name", "index.html"))) is None:
            raise HTTPException(404)
        return Response(file.read_bytes(), media_type=_TYPES[file.suffix])

    async def call(request: Request) -> Response:
        if (name := request.path_params["name"]) not in CALLS:
            raise HTTPException(404)
        try:
            asked = dict(await request.json())
        except (ValueError, TypeError) as error:
            raise InputError("The request is not a JSON object.") from error
        return await run_in_threadpool(_called, session, name, asked)

    def image(request: Request) -> Response:
        with session.lock:
            data, edition = session.material.shown, session.edition
        where = request.path_params
        known = where["edition"] == edition and where["size"] in SIDES
        if not known or data.kind != "images" or where["position"] >= len(data):
            raise HTTPException(404)
        content, kind = picture(data, where["position"], SIDES[where["size"]])
        return Response(content, 200, {"Cache-Control": "private, max-age=3600"}, kind)

    def download(request: Request) -> Response:
        snapshot, folder = session.material.snapshot, Path(tempfile.mkdtemp(prefix="labelproof-"))
        target = folder / snapshot.export_name
        try:
            with from_shell():
                write_export(session.place, snapshot, target)
        except BaseException:
            shutil.rmtree(folder)
            raise
        tidy = BackgroundTask(shutil.rmtree, folder)
        return FileResponse(target, filename=target.name, background=tidy)

    routes = [
        Route("/", page_file),
        Route("/download", download),
        Route("/{name}", page_file),
        Route("/api/{name}", call, methods=["POST"]),
        Route("/image/{edition}/{size}/{position:int}", image),
    ]
    handlers = dict.fromkeys((InputError, ConflictError, OSError), _refused)
    return Guard(
        Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers), token
    )


def _called(session: Session, name: str, asked: Json) -> Response:
    with session.lock, from_shell():
        session.catch_up()
        if name != "about" and asked.get("edition") != session.edition:
            return _json({"error": "A new run has been written here.", "stale": True}, 409)
        return _json(CALLS[name](session, asked) | {"edition": session.edition})


def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, ConflictError):
        said = "This row was answered elsewhere in the meantime."
        return _json({"error": said, "position": error.position}, 409)
    return _json({"error": str(error)}, 400 if isinstance(error, InputError) else 500)


def _json(content: Json, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")
