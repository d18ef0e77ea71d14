"""Turns part of an agent's message into a typed record."""

from typing import TypeVar

import msgspec

from rotina.model.errors import RunError

T = TypeVar("T")


def read_as(value: object, shape: type[T], agent: str) -> T:
    """Any other shape fails the run."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise RunError(
            "agent", f"{agent} sent a message that Rotina cannot read: {error}. Try updating both."
        ) from None
