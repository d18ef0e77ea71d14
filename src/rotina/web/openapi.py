"""The OpenAPI document, derived from the endpoints' own types."""

import functools
from importlib.metadata import version
from typing import Any

import msgspec

from rotina.api import Rotina
from rotina.web import hooks
from rotina.web.endpoints import ENDPOINTS
from rotina.web.operation import Operation

Schema = dict[str, Any]


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


_ERROR = {
    "description": "400 a bad value, 401 no good token, 404 not found, 409 refused, 413 too large, 503 no ledger.",
    **_json({"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}),
}
_HOOK = {
    "operationId": "receive_hook",
    "summary": "Turn a webhook into the event `name`. The hook's own secret is enough.",
    "tags": ["hooks"],
    "security": [{"bearer": []}, {"signature": []}],
    "parameters": [
        {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}},
        *({"name": header, "in": "header", "schema": {"type": "string"}} for header in hooks.DELIVERY_IDS),
    ],
    "requestBody": _json({}),
    "responses": {
        "202": {"description": "The event is recorded.", **_json({"type": "object"})},
        "200": {"description": "A replay or a ping, which starts nothing.", **_json({"type": "object"})},
        "default": _ERROR,
    },
}


@functools.cache
def _document() -> Schema:
    results, records = msgspec.json.schema_components(
        [each.returns for each in ENDPOINTS], ref_template="#/components/schemas/{name}"
    )
    paths: dict[str, Schema] = {}
    for operation, result in zip(ENDPOINTS, results, strict=True):
        paths.setdefault(operation.path, {})[operation.method.lower()] = _described(operation, result)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Rotina", "version": version("rotina")},
        "security": [{"bearer": []}],
        "paths": {**paths, "/hooks/{name}": {"post": _HOOK}},
        "components": {
            "schemas": records,
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "signature": {"type": "apiKey", "in": "header", "name": hooks.SIGNATURE},
            },
        },
    }


def _described(operation: Operation, result: Schema) -> Schema:
    shape = msgspec.json.schema(operation.shape)["$defs"][operation.shape.__name__]
    places = {
        name: "path" if name in operation.in_path else "query" if operation.method == "GET" else "body"
        for name in shape["properties"]
    }
    done = (
        {"200": {"description": "Done.", **_json(result)}} if operation.returns else {"204": {"description": "Done."}}
    )
    described: Schema = {
        "operationId": operation.function.__name__,
        "summary": operation.function.__doc__,
        "tags": [operation.path.split("/")[2]],
        "parameters": [
            {"name": name, "in": place, "required": name in shape["required"], "schema": shape["properties"][name]}
            for name, place in places.items()
            if place != "body"
        ],
        "responses": {**done, "default": _ERROR},
    }
    body = {name: shape["properties"][name] for name, place in places.items() if place == "body"}
    if properties := {**body, **(operation.more or {})}:
        required = [name for name in shape["required"] if name in body]
        schema = {"type": "object", "properties": properties, "required": required}
        described["requestBody"] = {"required": bool(required), **_json(schema)}
    return described


def document(_: Rotina) -> Schema:
    return _document()


DOCUMENT = Operation("GET /api/openapi.json", document)
