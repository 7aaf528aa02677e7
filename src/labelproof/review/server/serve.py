"""Listening on this machine alone, until Ctrl-C."""

import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof.review.server.app import make_app
from labelproof.review.session.session import Session

HOST = "127.0.0.1"


def serve(session: Session, port: int, announce: Callable[[str], None]) -> None:
    """Port 0 is any free one. `announce` is given the address once it can be opened."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another {option('port')}, or "
            "leave it out."
        ) from error
    # Accepted sockets inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A request gives up Python's lock at each NumPy call, and a refit would then keep it for 5 ms.
    sys.setswitchinterval(0.0002)
    token = secrets.token_hex(16)
    config = uvicorn.Config(
        make_app(session, token),
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://{HOST}:{listener.getsockname()[1]}/{token}/")
        uvicorn.Server(config).run([listener])
