"""The routes: the page's own files, its calls, the rows' images, and the download."""

import io
import json
import re
from pathlib import Path
from secrets import compare_digest
from tempfile import TemporaryDirectory

from PIL import Image
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route

from labelproof._util.errors import InputError
from labelproof._util.options import from_shell
from labelproof.io.dataset import Dataset
from labelproof.io.images.decode import UnreadableError, decode
from labelproof.io.images.files import ImageFiles, as_rgb
from labelproof.review.export import write_export
from labelproof.review.server.calls import CALLS, Call
from labelproof.review.session.row_views import Json
from labelproof.review.session.session import ConflictError, Session

PAGE = Path(__file__).parent.parent / "page"
# Python would look these up in Windows' registry, which may call a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_IMAGE_SIDES, _LOSSLESS_PIXELS = {"small": 320, "large": 1400}, 256 * 256
# Any port, since SSH may forward the page to another one.
_LOCAL = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(session: Session, token: str) -> Starlette:
    """The token starts every path. A cookie would also be sent to the machine's other ports."""
    files = {file.name: file for file in PAGE.iterdir() if file.suffix in _TYPES}

    async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
        refusal = _refusal(request, token)
        response = PlainTextResponse(refusal, 403) if refusal else await call_next(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def page_file(request: Request) -> Response:
        if (file := files.get(request.path_params.get("name", "index.html"))) is None:
            raise HTTPException(404)
        return Response(file.read_bytes(), media_type=_TYPES[file.suffix])

    async def api(request: Request) -> Response:
        if (name := request.path_params["name"]) not in CALLS:
            raise HTTPException(404)
        call = Call.model_validate_json(await request.body())
        return await run_in_threadpool(_reply, session, name, call)

    def image(request: Request) -> Response:
        with session.lock:
            data, run_id, where = session.data.shown, session.run_id, request.path_params
        known = where["run_id"] == run_id and where["size"] in _IMAGE_SIDES
        if not known or data.kind != "images" or where["position"] >= len(data):
            raise HTTPException(404)
        return _image(data, where["position"], _IMAGE_SIDES[where["size"]])

    def download(request: Request) -> Response:
        with TemporaryDirectory(prefix="labelproof-") as folder, from_shell():
            snapshot = session.data.snapshot
            write_export(session.paths, snapshot, target := Path(folder, snapshot.export_name))
            return Response(target.read_bytes(), media_type="application/octet-stream")

    routes = [
        Route("/", page_file),
        Route("/download", download),
        Route("/{name}", page_file),
        Route("/api/{name}", api, methods=["POST"]),
        Route("/image/{run_id}/{size}/{position:int}", image),
    ]
    handlers = dict.fromkeys((InputError, ValidationError, ConflictError, OSError), _error)
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)
    app.add_middleware(BaseHTTPMiddleware, dispatch=guard)
    return app


def _refusal(request: Request, token: str) -> str | None:
    """Only the user gets in: not another account on this machine, and not another site's page."""
    if not _LOCAL.fullmatch(host := request.headers.get("host", "")):
        return "This page is served only as 127.0.0.1 or localhost."
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Another site's page may not use this one."
    offered = request.scope["path"].removeprefix("/").partition("/")[0]
    if not compare_digest(offered.encode(errors="replace"), token.encode()):
        return "Open the whole address that `labelproof review` printed. It is new each time."
    return None


def _reply(session: Session, name: str, call: Call) -> Response:
    with session.lock, from_shell():
        session.reload()
        if name != "about" and call.run_id != session.run_id:
            return _json({"error": "A new run has been written here.", "stale": True}, 409)
        return _json(CALLS[name](session, call) | {"run_id": session.run_id})


def _image(data: Dataset, position: int, side: int) -> Response:
    """The image as the model saw it, encoded anew: a user's file is never served as it lies."""
    x = data.x
    try:
        rgb = decode(x.paths[position], side) if isinstance(x, ImageFiles) else as_rgb(x[position])
    except UnreadableError as error:
        raise InputError(f"The image of row {data.rows[position]} {error}.") from error
    image, buffer = Image.fromarray(rgb), io.BytesIO()
    image.thumbnail((side, side))
    kind = "png" if image.width * image.height <= _LOSSLESS_PIXELS else "jpeg"
    image.save(buffer, kind, quality=90, compress_level=1)
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(buffer.getvalue(), headers=headers, media_type=f"image/{kind}")


def _error(request: Request, error: Exception) -> Response:
    if isinstance(error, ConflictError):
        text = "This row was answered elsewhere in the meantime."
        return _json({"error": text, "position": error.args[0]}, 409)
    return _json({"error": str(error)}, 500 if isinstance(error, OSError) else 400)


def _json(content: Json, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")
