"""What makes a set of files safe to write to any disk: its paths and its size."""

import os
import re
import unicodedata
from collections.abc import Iterable

from clawhub import fs
from clawhub.errors import IntegrityError

_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]|^[A-Za-z]:|(^|/)\.{0,2}(/|$)")
_UNSAFE_ON_WINDOWS = re.compile(r'(?i)[<>:"|?*]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)([./]|$)')


def is_unsafe(path: str) -> bool:
    """Whether `path` could land anywhere but below the folder that it is joined to."""
    return bool(_UNSAFE.search(path) or (os.name == "nt" and _UNSAFE_ON_WINDOWS.search(path)))


def check_path(path: str) -> None:
    if is_unsafe(path):
        raise IntegrityError(f"it holds the unsafe path {path!r}")


def check_paths(paths: Iterable[str]) -> None:
    """Also refuse paths that would be one and the same on macOS or Windows."""
    files: dict[str, str] = {}
    folders: dict[str, str] = {}
    for path in paths:
        check_path(path)
        key = unicodedata.normalize("NFC", path).lower()
        parents = fs.parents(key)
        twins = (folders.get(key), *map(files.get, (key, *parents)))
        if twin := next(filter(None, twins), None):
            raise IntegrityError(f"its paths {twin!r} and {path!r} collide when letter case is ignored")
        files[key] = path
        folders.update(dict.fromkeys(parents, path))


def check_totals(count: int, size: int, *, max_files: int, max_bytes: int) -> None:
    if count > max_files:
        raise IntegrityError(f"it holds more than {max_files:,} files")
    if size > max_bytes:
        raise IntegrityError(f"it unpacks to more than {max_bytes >> 20} MiB")
