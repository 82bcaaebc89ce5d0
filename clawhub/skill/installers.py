"""The entries of `metadata.openclaw.install`, and why OpenClaw drops the ones that it drops."""

import re
from typing import Any

from msgspec import Struct

from clawhub.skill.scalars import as_list

_NPM_NAME = r"[a-z0-9][a-z0-9._~-]*"
_NPM_VERSION = r"[A-Za-z0-9][A-Za-z0-9._-]*|v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?\+[0-9A-Za-z.-]+"
_GO_PART = r"[A-Za-z0-9][A-Za-z0-9._~+/-]*"

# For each kind: the fields that may name what to install, the pattern for it, and that pattern in words.
_KINDS = {
    "brew": (("formula", "cask"), r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9@+._/-]*", "a formula name"),
    "node": (
        ("package",),
        rf"(@{_NPM_NAME}/)?{_NPM_NAME}(@({_NPM_VERSION}))?",
        "one package name, with at most an exact version or a tag",
    ),
    "go": (("module",), rf"{_GO_PART}(@{_GO_PART})?", "a module path"),
    "uv": (("package",), r"[A-Za-z0-9][A-Za-z0-9._\[\]=<>!~+,-]*", "one requirement without spaces"),
    "download": (("url",), r"(?i)https?://[^\s/?#]\S*", "an http or https URL"),
}


class InstallSpec(Struct, frozen=True):
    """One way to install a program that a skill needs.

    `target` is the formula, package, module or URL; it is empty unless it passed OpenClaw's check.
    `dropped` says why OpenClaw ignores the spec. `raw` is the entry as written, odd fields and all.
    """

    kind: str
    target: str = ""
    id: str | None = None
    label: str | None = None
    bins: tuple[str, ...] = ()
    os: tuple[str, ...] = ()
    sha256: str | None = None
    archive: str | None = None
    extract: bool | None = None
    strip_components: int = 0
    target_dir: str | None = None
    dropped: str | None = None
    raw: Any = None


def parse_install_spec(raw: Any) -> InstallSpec:
    if not isinstance(raw, dict):
        return InstallSpec("", dropped="it is not a mapping with a `kind`", raw=raw)

    def text(key: str) -> str | None:
        return value if isinstance(value := raw.get(key), str) else None

    kind = (text("kind") or text("type") or "").strip().lower()
    target, dropped = _find_target(kind, raw)
    sha256 = (text("sha256") or "").strip().lower()
    if kind == "download" and "sha256" in raw and not re.fullmatch(r"[0-9a-f]{64}", sha256):
        dropped = dropped or "its `sha256` is not 64 hex digits"
    strip: Any = raw.get("stripComponents")
    return InstallSpec(
        kind=kind,
        target=target,
        id=text("id") or None,
        label=text("label") or None,
        bins=as_list(raw.get("bins")),
        os=as_list(raw.get("os")),
        sha256=sha256 or None,
        archive=text("archive"),
        extract=raw["extract"] if isinstance(raw.get("extract"), bool) else None,
        strip_components=int(strip) if type(strip) in (int, float) and 0 < strip < 1e9 else 0,
        target_dir=text("targetDir"),
        dropped=dropped,
        raw=raw,
    )


def _find_target(kind: str, raw: dict[str, Any]) -> tuple[str, str | None]:
    """What to install, or why there is nothing."""
    if kind not in _KINDS:
        return "", f"its kind is {f'`{kind}`' if kind else 'missing'}, not one of {', '.join(_KINDS)}"
    keys, pattern, expected = _KINDS[kind]
    written = {key: value.strip() for key in keys if isinstance(value := raw.get(key), str)}
    for value in written.values():
        if re.fullmatch(pattern, value):
            return value, None
    if not written:
        return "", f"a {kind} spec needs `{keys[0]}`"
    return "", f"its `{next(iter(written))}` is not {expected}"
