"""The files behind OpenClaw's config: JSON5, `$include`, `${VAR}` and `.env`."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from clawhub.errors import FormatError
from clawhub.fs import read_text

_MAX_INCLUDE_DEPTH = 10
_MAX_INCLUDE_BYTES = 2 * 1024 * 1024
_MAX_NESTING = 64
_REFERENCE = re.compile(r"\$(\$?)\{([A-Z_][A-Z0-9_]*)\}")

# A `.env` in the current folder may be a stranger's, so OpenClaw lets it steer nothing.
_NOT_FROM_A_PROJECT = re.compile(r"(OPENCLAW|CLAWHUB)_.*")


def read_config(path: Path, include_roots: Sequence[Path]) -> tuple[dict[str, Any], list[Path]]:
    """The config with its includes merged in, and every file that was read."""
    includes = _Includes([path.parent, *include_roots])
    config = includes.read((path,))
    if not isinstance(config, dict):
        raise FormatError(f"{path}:1: the config must be an object", hint="write it as { key: value }")
    return config, includes.files


def read_json5(path: Path) -> Any:
    import pyjson5

    text = read_text(path)
    try:
        return pyjson5.decode(text, maxdepth=_MAX_NESTING)
    except pyjson5.Json5DecoderException as error:
        # The library's own message is left out: it may quote a character of a secret.
        position = re.search(r"near (\d+)", error.message or "")
        line = text.count("\n", 0, max(int(position[1]) - 1, 0) if position else len(text)) + 1
        causes = {
            pyjson5.Json5EOF: "what opens here is never closed" if text.strip() else "the file is empty",
            pyjson5.Json5ExtraData: "more text follows the closing brace",
            pyjson5.Json5NestingTooDeep: f"it nests deeper than {_MAX_NESTING} levels",
        }
        cause = causes.get(type(error), "an unexpected character")
        raise FormatError(
            f"{path}:{line}: not valid JSON5: {cause}",
            hint="look for a missing comma, quote or bracket on that line or the one before",
        ) from None


class _Includes:
    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = [Path(os.path.realpath(root)) for root in roots]
        self.files: list[Path] = []

    def read(self, chain: tuple[Path, ...]) -> Any:
        """Read the last file of a chain in which each includes the next."""
        self.files.append(chain[-1])
        return self._expand(read_json5(chain[-1]), chain)

    def _expand(self, value: Any, chain: tuple[Path, ...]) -> Any:
        if isinstance(value, list):
            return [self._expand(item, chain) for item in value]
        if not isinstance(value, dict):
            return value
        siblings = {key: self._expand(item, chain) for key, item in value.items() if key != "$include"}
        if "$include" not in value:
            return siblings
        targets = value["$include"] if isinstance(value["$include"], list) else [value["$include"]]
        parts = [self.read((*chain, self._locate(target, chain))) for target in targets]
        return reduce(_merge, [*parts, siblings] if siblings else parts, {})

    def _locate(self, target: object, chain: tuple[Path, ...]) -> Path:
        path = Path(os.path.normpath(chain[-1].parent / str(target)))
        if cause := self._refusal(path, chain) if isinstance(target, str) else "it is not a path":
            lines = enumerate(read_text(chain[-1]).split("\n"), 1)
            line = next((number for number, text in lines if str(target) in text), 1)
            raise FormatError(f"{chain[-1]}:{line}: cannot include {target}: {cause}")
        return path

    def _refusal(self, path: Path, chain: tuple[Path, ...]) -> str | None:
        if not os.path.isfile(path):
            return "there is no such file"
        if not any(map(path.resolve().is_relative_to, self.roots)):
            return "it is outside the config's folder and OPENCLAW_INCLUDE_ROOTS"
        if path in chain:
            return "the includes form a cycle"
        if len(chain) > _MAX_INCLUDE_DEPTH:
            return f"includes nest deeper than {_MAX_INCLUDE_DEPTH} files"
        status = path.stat()
        if status.st_nlink > 1:
            return "it is a hard link"
        return "it is larger than 2 MiB" if status.st_size > _MAX_INCLUDE_BYTES else None


def _merge(first: Any, second: Any) -> Any:
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _merge(first.get(key), value) for key, value in second.items()}
    return second


def substitute(value: Any, variables: Mapping[str, str]) -> Any:
    """Replace `${NAME}` in every string. A name that is unset or empty stays as written."""
    if isinstance(value, dict):
        return {key: substitute(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, variables) for item in value]
    if isinstance(value, str):
        return _REFERENCE.sub(lambda ref: ref[0][1:] if ref[1] else variables.get(ref[2]) or ref[0], value)
    return value


def gather_variables(environ: Mapping[str, str], cwd: Path, state: Path, section: object) -> dict[str, str]:
    """Merge the sources of variables. `section` is the config's `env`, which has the last word."""
    project = _read_dotenv(cwd / ".env")
    project = {name: value for name, value in project.items() if not _NOT_FROM_A_PROJECT.fullmatch(name)}
    variables = _read_dotenv(state / ".env") | project | dict(environ)
    for table in (section.get("vars"), section) if isinstance(section, dict) else ():
        for name, value in table.items() if isinstance(table, dict) else ():
            settled = isinstance(value, str) and not _REFERENCE.search(value)
            if settled and value.strip() and not variables.get(name, "").strip():
                variables[name] = value
    return variables


def _read_dotenv(path: Path) -> dict[str, str]:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return {}
    from dotenv.parser import parse_stream

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return {line.key: line.value for line in parse_stream(file) if line.key and line.value is not None}
