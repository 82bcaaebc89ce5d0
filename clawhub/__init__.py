"""A package manager for OpenClaw skills. Each command is a function here that takes an `Environment`.

Imports point one way, from the top of this list down:

    cli        commands and output; the only code that prints, prompts or exits
    ops        one module per use case
    workspace  the lock, origin records, the cache, merging and the transaction
    tools      installer specs
    server     the folder registry behind the HTTP API
    registry   one interface, over HTTP or in a folder
    openclaw   what OpenClaw makes of skills and of its config
    audit      checks on a skill's text
    skill      references, versions, front matter, files and digests
"""

from functools import cache
from importlib import import_module

__version__ = "0.1.0"


@cache
def _homes() -> dict[str, str]:
    """The module of each public name. They are listed once, in the stub that type checkers read."""
    with open(f"{__path__[0]}/__init__.pyi", encoding="utf-8") as stub:
        imports = [line.split() for line in stub if line.startswith("from ")]
    return {words[-1]: words[1] for words in imports}


def __getattr__(name: str) -> object:
    """Load a name when it is first used, so that a program pays only for what it calls."""
    if name == "__all__":
        return sorted(_homes())
    if name not in _homes():
        raise AttributeError(f"module 'clawhub' has no attribute {name!r}")
    return getattr(import_module(_homes()[name]), name)


def __dir__() -> list[str]:
    return [*_homes(), "__version__"]
