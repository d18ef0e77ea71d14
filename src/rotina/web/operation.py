"""A route whose parameters are those of a typed function: checked by them, and documented from them."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta

from rotina.api import Rotina
from rotina.model.errors import InvalidError, did_you_mean

_BOUNDS = {"count": Annotated[int, Meta(ge=1, le=10_000)]}


class Operation:
    """`function` takes a `Rotina`, and then values from the path, the query and a JSON body alike.

    If it takes `**more`, then `more` describes those keys, as the properties of a JSON schema.
    """

    def __init__(self, route: str, function: Callable[..., Any], more: Mapping[str, Any] | None = None) -> None:
        self.method, self.path = route.split()
        self.function, self.more = function, more
        signature = inspect.signature(function)
        self.returns = signature.return_annotation
        named = [each for each in [*signature.parameters.values()][1:] if each.kind is not each.VAR_KEYWORD]
        self.in_path = re.findall(r"\{(\w+)", self.path)
        self.shape = msgspec.defstruct(function.__name__, [*map(_field, named)], kw_only=True)

    def __call__(self, rotina: Rotina, path: Mapping[str, str], given: Mapping[str, object]) -> Any:
        known = self.shape.__struct_fields__
        if clash := path.keys() & given.keys():
            raise InvalidError(f"'{clash.pop()}' is part of the address, and cannot be given again. Leave it out.")
        more = {key: value for key, value in given.items() if key not in known}
        if more and self.more is None:
            unknown = next(iter(more))
            raise InvalidError(f"There is no parameter '{unknown[:100]}'.{did_you_mean(unknown, known)}")
        return self.function(rotina, **msgspec.structs.asdict(converted({**given, **path}, self.shape)), **more)


def converted(values: Mapping[str, object], shape: type[msgspec.Struct]) -> Any:
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidError(f"{str(error).replace('$.', '')}.") from None


def _field(parameter: inspect.Parameter) -> tuple[str, Any, Any]:
    kind = _BOUNDS.get(parameter.name, parameter.annotation)
    if os.PathLike[str] in get_args(kind):
        kind = str | None
    return parameter.name, kind, msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default
