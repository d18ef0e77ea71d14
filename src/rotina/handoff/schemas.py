"""JSON Schemas of the format's files. `python -m rotina.handoff.schemas DIR` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from rotina.handoff.contract import Answer, Document, Poll, Receipt, Request

_FILES: dict[str, type[Document]] = {
    "pedido": Request,
    "recebimento": Receipt,
    "retorno": Answer,
    "execucao": Poll,
}


def schemas() -> dict[str, str]:
    """The text of each schema, by its file's name."""
    return {
        f"{name}.schema.json": json.dumps(_schema(kind), ensure_ascii=False, indent=2) + "\n"
        for name, kind in _FILES.items()
    }


def _schema(kind: type[Document]) -> dict[str, Any]:
    definitions = msgspec.json.schema(kind)["$defs"]
    for definition in definitions.values():
        definition.get("properties", {}).pop("unknown", None)
    top = definitions.pop(kind.__name__)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "$defs": definitions}


if __name__ == "__main__":
    for file_name, text in schemas().items():
        Path(sys.argv[1], file_name).write_text(text, encoding="utf-8")
