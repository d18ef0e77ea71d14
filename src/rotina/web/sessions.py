"""Signing a browser in and out.

There is no cookie, since a browser would hand it to every other program on loopback: cookies know no ports. The page
keeps its key in its origin's storage, and sends it as a bearer token.
"""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rotina.api import Rotina
from rotina.service import access
from rotina.web.dispatch import bearer, json_response


def sign_in(rotina: Rotina, request: Request, _: bytes) -> Response:
    key = access.sign_in(rotina.context, bearer(request))
    if key is None:
        raise HTTPException(401, "That sign-in link was already used, or is too old. `rotina web` gives a new one.")
    return json_response({"key": key})


def sign_out(rotina: Rotina, request: Request, _: bytes) -> Response:
    if not access.opens_everything(rotina.context, bearer(request)):
        raise HTTPException(401, "You are signed out already.")
    access.sign_out(rotina.context, bearer(request))
    return json_response(None)
