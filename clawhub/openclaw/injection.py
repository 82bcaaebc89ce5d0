"""The variables that OpenClaw sets for a skill while an agent runs. No message here holds a value."""

import os
import re
from collections.abc import Callable
from typing import Any

from clawhub.errors import ClawhubError, attempt
from clawhub.fs import read_text
from clawhub.openclaw.config import OpenClaw, lookup
from clawhub.openclaw.configfile import read_json5
from clawhub.openclaw.names import is_dangerous, is_secret
from clawhub.openclaw.settings import Entry
from clawhub.skill.metadata import Metadata

_SHORTHAND = re.compile(r"\$(?:\{([A-Z][A-Z0-9_]*)\}|([A-Z][A-Z0-9_]*))")


def skill_variables(
    openclaw: OpenClaw, gates: Metadata, entry: Entry, warn: Callable[[str], None]
) -> dict[str, str]:
    """What the skill's config adds to OpenClaw's environment. `warn` hears of whatever stays out."""
    present, primary = openclaw.variables, (gates.primary_env or "").strip()
    wanted = {
        name.strip(): value for name, value in entry.env.items() if value and name.strip() not in present
    }
    if entry.api_key and not primary:
        warn("its apiKey is not passed on: the skill names no primaryEnv")
    elif entry.api_key and primary not in present and primary not in wanted:
        key = attempt(_resolve_secret, openclaw, entry.api_key)
        if isinstance(key, ClawhubError):
            warn(f"{primary} is not set: {key.message}")
        elif key:
            wanted[primary] = key
    injected = {}
    for name, value in wanted.items():
        if cause := _why_blocked(name, value, declared=name == primary or name in gates.env):
            warn(f"{name} is not set: {cause}")
        else:
            injected[name] = value
    return injected


def _why_blocked(name: str, value: str, *, declared: bool) -> str | None:
    if is_dangerous(name):
        return "OpenClaw never passes it to a skill"
    if is_secret(name) and not declared:
        return "it looks like a secret, and the skill has it in neither primaryEnv nor requires.env"
    if not name or "=" in name or "\0" in name + value:
        return "no variable can have this name or value"
    return None


def _resolve_secret(openclaw: OpenClaw, secret: str | dict[str, Any]) -> str:
    if isinstance(secret, str):
        shorthand = _SHORTHAND.fullmatch(secret.strip())
        if not shorthand:
            return secret.strip()
        secret = {"source": "env", "id": shorthand[1] or shorthand[2]}
    source, name, item = secret.get("source"), str(secret.get("provider", "default")), str(secret.get("id"))
    provider = lookup(openclaw.config, "secrets", "providers", name)
    if source == "env":
        allowed = lookup(provider, "allowlist")
        if isinstance(allowed, list) and item not in allowed:
            raise ClawhubError(f"{item} is not in secrets.providers.{name}.allowlist")
        if not openclaw.variables.get(item):
            raise ClawhubError(f"its apiKey refers to the variable {item}, which is not set")
        return openclaw.variables[item]
    if source != "file":
        raise ClawhubError(f"a SecretRef with source {source} is unsupported; env and file are supported")
    if lookup(provider, "source") != "file" or not isinstance(provider.get("path"), str):
        raise ClawhubError(f"secrets.providers.{name} is not a file provider with a path")
    return _read_secret(openclaw, provider, item)


def _read_secret(openclaw: OpenClaw, provider: dict[str, Any], pointer: str) -> str:
    path = openclaw.resolve(provider["path"])
    status = path.lstat()
    if path.is_symlink() or not path.is_file() or status.st_nlink > 1:
        raise ClawhubError(f"OpenClaw reads secrets only from a plain file, and {path} is none")
    if os.name == "posix" and status.st_mode & 0o066:
        raise ClawhubError(f"OpenClaw refuses {path}, which others can open; `chmod 600` it")
    if provider.get("mode") == "singleValue":
        return read_text(path).strip()
    value = read_json5(path)
    for step in pointer.split("/")[1:]:
        members = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        value = lookup(members, step.replace("~1", "/").replace("~0", "~"))
    if not isinstance(value, str):
        raise ClawhubError(f"{path} has no string at {pointer}")
    return value.strip()
