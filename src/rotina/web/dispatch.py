"""Takes a request to its handler, in a thread with a connection of its own, so that a slow one holds up no other."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from rotina.api import Rotina
from rotina.model.errors import InvalidError, LedgerError, NotFoundError, RotinaError
from rotina.model.limits import MAX_HANDOFF_BYTES, MAX_TEXT_BYTES, MEGABYTE, parse_json
from rotina.model.records import to_json
from rotina.service import access
from rotina.service.context import Context
from rotina.web.operation import Operation
from rotina.web.rendering import render

Result = TypeVar("Result")

_MOST_IDLE = 4
_STATUSES = {InvalidError: 400, NotFoundError: 404, LedgerError: 503, RotinaError: 409}


class Dispatcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._idle = [context]

    def operation(self, operation: Operation) -> Route:
        """Only for who is signed in, which is checked before any of the body is read."""

        def work(rotina: Rotina, request: Request, body: bytes) -> Response:
            given = {key: value for key, value in request.query_params.items() if value}
            result = operation(rotina, request.path_params, {**given, **json_object(body)})
            return result if isinstance(result, Response) else json_response(result)

        async def respond(request: Request) -> Response:
            secret = bearer(request)
            if not secret or not await self._in_thread(lambda rotina: access.opens_everything(rotina.context, secret)):
                raise HTTPException(
                    401, "Send `Authorization: Bearer TOKEN`. `rotina web token create NAME` makes one."
                )
            body = await _body(request, MAX_HANDOFF_BYTES)
            return await self._in_thread(lambda rotina: work(rotina, request, body))

        return _route(operation.method, operation.path, respond)

    def route(self, method: str, path: str, handler: Callable[[Rotina, Request, bytes], Response]) -> Route:
        """For a handler that checks a secret of its own."""

        async def respond(request: Request) -> Response:
            body = await _body(request, MAX_TEXT_BYTES)
            return await self._in_thread(lambda rotina: handler(rotina, request, body))

        return _route(method, path, respond)

    async def _in_thread(self, work: Callable[[Rotina], Result]) -> Result:
        def run() -> Result:
            with self._borrowed() as context:
                # Where the server happened to be started means nothing to who calls it.
                return work(Rotina(replace(context, folder=os.path.expanduser("~"))))

        return await run_in_threadpool(run)

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator[Context]:
        try:
            context = self._idle.pop()
        except IndexError:
            context = Context.open(self._context.home, self._context.environment)
        is_sound = True
        try:
            yield context
        except LedgerError:
            is_sound = False
            raise
        finally:
            if is_sound and len(self._idle) < _MOST_IDLE:
                self._idle.append(context)
            else:
                context.db.close()


def _route(method: str, path: str, respond: Callable[[Request], Awaitable[Response]]) -> Route:
    async def explained(request: Request) -> Response:
        try:
            return await respond(request)
        except RotinaError as error:
            status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
            raise HTTPException(status, str(error)) from None
        except UnicodeError:
            raise HTTPException(400, "The request, or a path that it leads to, is not UTF-8 text.") from None
        except OSError as error:
            raise HTTPException(409, f"{error.filename or 'The system refused'}: {error.strerror}.") from None
        except ClientDisconnect:
            return Response(status_code=400)

    return Route(path, explained, methods=[method])


def explain_http_error(request: Request, error: Exception) -> Response:
    """JSON for a program, and a page for a browser. The page for 401 is the one that signs in."""
    assert isinstance(error, HTTPException)
    status, text = error.status_code, error.detail
    if text in ("Not Found", "Method Not Allowed"):
        text = f"There is nothing to {request.method} at {request.scope['path'][:200]}."
    if request.method != "GET" or request.scope["path"].startswith("/api/"):
        response = json_response({"error": text}, status)
    else:
        template = "signed_out.html" if status == 401 else "error.html"
        response = HTMLResponse(render(template, status=status, text=text), status)
    response.headers.update({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    return response


def bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def json_response(value: object, status: int = 200) -> Response:
    if value is None:
        return Response(status_code=204)
    return Response(to_json(value), status, media_type="application/json")


def json_object(body: bytes) -> dict[str, Any]:
    value = parse_json("The body", body.decode("utf-8-sig"), MAX_HANDOFF_BYTES) if body.strip() else {}
    if not isinstance(value, dict):
        raise InvalidError("The body is not a JSON object. Put its values under their names, between braces.")
    return value


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The body is over the limit of {limit // MEGABYTE} MB. Make it smaller.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)
