"""Puts the routes together, and serves them."""

import contextlib
import os
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from rotina.service.context import Context
from rotina.web import endpoints, hooks, openapi, pages, rendering, sessions, task_form
from rotina.web.dispatch import Dispatcher, explain_http_error
from rotina.web.guard import Guard

_SECONDS_TO_END = 2


def serve(context: Context, listening: socket.socket) -> None:
    rendering.prepare()
    dispatcher = Dispatcher(context)
    operations = [*pages.PAGES, *task_form.PAGES, *endpoints.ENDPOINTS, openapi.DOCUMENT]
    routes = [
        Mount("/static", StaticFiles(directory=os.path.join(os.path.dirname(__file__), "static"))),
        *map(dispatcher.operation, operations),
        dispatcher.route("POST", "/sign-in", sessions.sign_in),
        dispatcher.route("POST", "/sign-out", sessions.sign_out),
        dispatcher.route("POST", "/hooks/{name}", hooks.receive),
    ]
    application = Starlette(
        routes=routes, middleware=[Middleware(Guard)], exception_handlers={HTTPException: explain_http_error}
    )
    settings = uvicorn.Config(
        application,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_END,
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(settings).run([listening])
