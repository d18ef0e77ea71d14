"""What a tool is. Its schema and the checking of its arguments both come from its function's signature."""

import inspect
from collections.abc import Callable, Collection, Generator, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from rotina.model.errors import InvalidError, did_you_mean
from rotina.model.options import OPTIONS, Option, field_named
from rotina.service import reach, scheduler
from rotina.service.context import Context

Effect = Literal["reads", "adds", "destroys"]
Reply = dict[str, Any]
# A tool that waits yields while it has nothing yet, so that it holds no thread and can be cancelled.
Waiting = Generator[None, None, Reply]

Most = Annotated[int, Meta(ge=1, le=200, description="How many, newest first.")]


class Session(Struct):
    """What lasts from call to call."""

    longest_wait: float
    began_at: int  # the inbox's position when the agent connected
    heard: dict[str, int] = {}  # by task, the position up to which its reports were given


class Call(Struct, frozen=True):
    context: Context
    session: Session

    def scheduler_notes(self) -> list[str]:
        """For a tool that has just made work: starts a scheduler if need be."""
        return [note] if (note := scheduler.ensure(self.context)) else []


class Tool:
    def __init__(
        self, function: Callable[..., Reply | Waiting], effect: Effect, options: Collection[str] = (), name: str = ""
    ) -> None:
        """`options` are those of a task that `function` takes as further keywords."""
        self.name = name or function.__name__
        self.description = inspect.getdoc(function)
        self.effect = effect
        self._function = function
        self._options = options
        fields = [
            (each.name, each.annotation, msgspec.NODEFAULT if each.default is each.empty else each.default)
            for each in list(inspect.signature(function).parameters.values())[1:]
            if each.kind != each.VAR_KEYWORD
        ]
        self._arguments = msgspec.defstruct("Arguments", fields, kw_only=True)

    @property
    def schema(self) -> dict[str, Any]:
        own = msgspec.json.schema_components([self._arguments])[1]["Arguments"]
        options = {field.rstrip("_"): _option_schema(OPTIONS[field]) for field in self._options}
        properties = {name: _plain(schema) for name, schema in own["properties"].items()} | options
        return {"type": "object", "properties": properties, "required": own["required"]}

    def __call__(self, call: Call, given: Mapping[str, Any]) -> Reply | Waiting:
        if self.effect != "reads":
            reach.check_may_schedule(call.context)
        own = self._arguments.__struct_fields__
        # Some models send null for all that they leave out.
        given = {name: value for name, value in given.items() if value is not None}
        try:
            arguments = msgspec.convert({name: given.pop(name) for name in own if name in given}, self._arguments)
        except msgspec.ValidationError as error:
            raise InvalidError(f"The arguments do not fit {self.name}: {error}.") from None
        options = {self._option_named(name): value for name, value in given.items()}
        return self._function(call, **msgspec.structs.asdict(arguments), **options)

    def _option_named(self, name: str) -> str:
        if name.replace("-", "_") not in (known := self.schema["properties"]):
            raise InvalidError(f"{self.name} has no argument '{name}'.{did_you_mean(name, known)}")
        return field_named(name)


def _option_schema(option: Option) -> dict[str, Any]:
    described = {"description": option.help}
    match option.shape:
        case "flag":
            return {"type": "boolean", **described}
        case "count":
            return {"type": "integer", "minimum": 1, **described}
        case "list":
            return {"type": "array", "items": {"type": "string", "description": option.placeholder}, **described}
    if option.choices:
        return {"type": "string", "enum": list(option.choices), **described}
    return {"type": "string", "description": f"{option.placeholder}. {option.help}"}


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """An argument that may be left out is not offered as null: not every client can say that to its model."""
    kinds = [kind for kind in schema.get("anyOf", ()) if kind != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return rest | (kinds[0] if len(kinds) == 1 else {"anyOf": kinds} if kinds else {})
