"""Reading a skill from a folder on disk."""

from collections.abc import Callable
from pathlib import Path

from clawhub import fs
from clawhub.archive import check_totals
from clawhub.skill.files import MAX_SKILL_BYTES, MAX_SKILL_FILES, is_installable


def _is_content(path: str) -> bool:
    return is_installable(path) and path.rpartition("/")[2] not in ("node_modules", "__pycache__")


def read_folder(folder: Path, wanted: Callable[[str], bool] = _is_content) -> dict[str, bytes]:
    """The regular files whose paths, and whose folders' paths, are `wanted`. Links are not followed."""
    found = {
        path: entry
        for path, entry in fs.walk(folder, wanted)
        if entry.is_file(follow_symlinks=False) and wanted(path)
    }
    size = sum(entry.stat().st_size for entry in found.values())
    check_totals(len(found), size, max_files=MAX_SKILL_FILES, max_bytes=MAX_SKILL_BYTES)
    return {path: Path(entry.path).read_bytes() for path, entry in found.items()}
