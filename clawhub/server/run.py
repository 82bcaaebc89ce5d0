"""Running the application on uvicorn."""

import socket
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from clawhub.errors import ClawhubError
from clawhub.server.app import create_app
from clawhub.server.site import Access, Site

_BACKLOG = 2048
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(message)s", "datefmt": "%Y-%m-%d %H:%M:%S"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        "clawhub.server": {"handlers": ["stderr"], "level": "INFO"},
        "uvicorn": {"handlers": ["stderr"], "level": "WARNING"},
    },
}


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        hint = "choose another --host or --port"
        raise ClawhubError(f"cannot listen on {host} port {port}: {cause}", hint=hint) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(listener: socket.socket, folder: Path, access: Access, url: str | None, workers: int) -> None:
    """Serve until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        partial(_application, folder, access, url),
        factory=True,
        workers=workers,
        backlog=_BACKLOG,
        ws="none",
        log_config=_LOGGING,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than a proxy keeps an idle connection, so that it closes first.
        timeout_graceful_shutdown=5,
    )
    with listener, suppress(KeyboardInterrupt):
        if workers > 1:
            Multiprocess(config, [listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def _application(folder: Path, access: Access, url: str | None) -> Starlette:
    return create_app(Site(folder, access, url))
