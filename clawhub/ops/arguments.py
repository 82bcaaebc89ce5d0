"""What the operations accept from a Python program."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T", bound=str | Path)


def several(given: Iterable[T]) -> list[T]:
    """A lone name counts as one. Type checkers accept it, and it must not be read letter by letter."""
    return [cast(T, given)] if isinstance(given, str | Path) else list(given)
