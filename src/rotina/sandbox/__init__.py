"""Puts a command inside the operating system's sandbox."""

from rotina.sandbox.wrapping import Wrapped, require, wrap

__all__ = ["Wrapped", "require", "wrap"]
