"""POST /hooks/NAME: a signed or authorised request becomes the event NAME."""

from urllib.parse import unquote_plus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rotina.api import Rotina
from rotina.model.limits import parse_json
from rotina.service import access
from rotina.web.dispatch import bearer, json_response

SIGNATURE = "X-Hub-Signature-256"
DELIVERY_IDS = ("X-GitHub-Delivery", "X-Delivery-Id", "Idempotency-Key")


def receive(rotina: Rotina, request: Request, body: bytes) -> Response:
    context, name, headers = rotina.context, request.path_params["name"], request.headers
    is_signed = access.has_signed(context, name, body, headers.get(SIGNATURE, ""))
    if not (is_signed or access.opens_hook(context, name, bearer(request))):
        raise HTTPException(
            401, f"Sign the body with this hook's secret ({SIGNATURE}), or send that as a bearer token."
        )
    github_event = headers.get("X-GitHub-Event")
    if github_event == "ping":
        return json_response({"ping": "The secret is right. A ping starts nothing."})
    data = _data(body.decode("utf-8-sig"))
    if github_event and isinstance(data, dict):
        data.setdefault("github_event", github_event)
    event = rotina.emit(name, data, event_id=next(filter(None, map(headers.get, DELIVERY_IDS)), None))
    # A sender learns that its event was taken, and nothing of the tasks.
    return json_response({"id": event.id, "name": event.name, "replays": event.replays}, 200 if event.replays else 202)


def _data(text: str) -> object:
    if text.startswith("payload="):  # GitHub's default content type is a form, with the JSON in this one field
        text = unquote_plus(text.removeprefix("payload="), errors="strict")
    return parse_json("The event", text) if text.strip() else None
