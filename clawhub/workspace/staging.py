"""The private folder where a transaction's new files wait until all of them are ready."""

import errno
import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from clawhub.fs import parents
from clawhub.workspace.reconcile import File

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def make_private(folder: Path) -> None:
    """Backups hold secrets: keep them from other users, and out of git."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists() or not ignore.stat().st_size:
        ignore.write_text("*\n")


def make_staging(preferred: Path, beside_skills: Path) -> Path:
    """Only trying a rename tells whether it works: two mounts can share a device number."""
    beside_skills.parent.mkdir(parents=True, exist_ok=True)
    beside_skills.mkdir(mode=0o700)
    try:
        beside_skills.rename(preferred)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        make_private(beside_skills)
        return beside_skills
    return preferred


def write_files(folder: str, files: Mapping[str, File]) -> None:
    os.mkdir(folder)
    for parent in sorted({parent for path in files for parent in parents(path)}):
        os.mkdir(f"{folder}/{parent}")
    for path, file in files.items():
        _write(f"{folder}/{path}", file)


def _write(path: str, file: File) -> None:
    if file.mode is not None and stat.S_ISLNK(file.mode):
        os.symlink(os.fsdecode(file.content), path)
        return
    descriptor = os.open(path, _CREATE, 0o777 if file.content.startswith(b"#!") else 0o666)
    try:
        rest = memoryview(file.content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)
    if file.mode is not None:
        os.chmod(path, stat.S_IMODE(file.mode))


def copy_tree(source: Path, destination: Path) -> None:
    """Copy a folder, or a link as a link. Sockets and pipes hold no data and are left out."""

    def copy_regular(file: str, target: str) -> None:
        if os.path.isfile(file):
            shutil.copy2(file, target)

    if source.is_symlink() or not source.is_dir():
        shutil.copy2(source, destination, follow_symlinks=False)
    else:
        shutil.copytree(source, destination, symlinks=True, copy_function=copy_regular)


def discard(path: Path) -> None:
    """Delete a folder of ours, read-only parts too. Best effort: litter must not fail finished work."""
    with suppress(OSError):
        if path.is_symlink() or path.is_file():
            path.unlink()
        shutil.rmtree(path, ignore_errors=True)
        for folder, subfolders, files in os.walk(path):
            for inner in (os.path.join(folder, name) for name in (".", *subfolders, *files)):
                if not os.path.islink(inner):
                    os.chmod(inner, 0o700)
        shutil.rmtree(path, ignore_errors=True)
