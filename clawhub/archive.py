"""The one place that opens archives. Whatever is unsafe to unpack is refused, never skipped."""

import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable
from typing import IO

from clawhub.errors import IntegrityError

_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]|^[A-Za-z]:|(^|/)\.{0,2}(/|$)")
_UNSAFE_ON_WINDOWS = re.compile(r'(?i)[<>:"|?*]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)([./]|$)')
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError, OSError)


def check_path(path: str) -> None:
    """Refuse a path that could land anywhere but below the folder that it is joined to."""
    if _UNSAFE.search(path) or (os.name == "nt" and _UNSAFE_ON_WINDOWS.search(path)):
        raise IntegrityError(f"it holds the unsafe path {path!r}")


def check_paths(paths: Iterable[str]) -> None:
    """Also refuse paths that would be one and the same on macOS or Windows."""
    files: dict[str, str] = {}
    folders: dict[str, str] = {}
    for path in paths:
        check_path(path)
        key = unicodedata.normalize("NFC", path).lower()
        parents = [key[:index] for index, char in enumerate(key) if char == "/"]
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


def read_zip(
    source: IO[bytes], *, max_files: int, max_bytes: int, strip: int = 0, under: str = ""
) -> dict[str, bytes]:
    """Read the regular files of a zip, less `strip` leading folders, that lie in the folder `under`."""
    prefix = f"{under}/" if under else ""
    try:
        with zipfile.ZipFile(source) as archive:
            named = ((info.orig_filename.split("/", strip)[-1], info) for info in archive.infolist())
            members = [
                (name.removeprefix(prefix), info)
                for name, info in named
                if name.startswith(prefix) and not info.orig_filename.endswith("/")
            ]
            size = sum(info.file_size for _, info in members)
            check_totals(len(members), size, max_files=max_files, max_bytes=max_bytes)
            check_paths(path for path, _ in members)
            return {path: _read_member(archive, info) for path, info in members}
    except _DAMAGE as error:
        raise IntegrityError(f"it is not a readable zip archive ({error})") from error


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG):
        raise IntegrityError(f"it holds {info.filename!r}, which is a link or a special file")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise IntegrityError(f"it holds {info.filename!r}, which is compressed in an unsupported way")
    with archive.open(info) as member:
        # Asking for the declared size stops the inflation of a member that lies about it.
        return member.read(info.file_size)
