"""Telling from the current folder which workspace the user means."""

from pathlib import Path

from clawhub.skill.files import RECORD_FOLDERS


def enclosing_workdir(cwd: Path, home: Path, skills_dir: str | Path) -> Path | None:
    """The current folder if it is a workspace, else the nearest one around it, stopping short of home."""
    if _has_lock(cwd) or (cwd / skills_dir).is_dir():
        return cwd
    for parent in cwd.parents:
        # Running inside `skills/` must never make `skills/skills/`.
        if parent / skills_dir == cwd:
            return parent
        if home.is_relative_to(parent):
            break
        if _has_lock(parent):
            return parent
    return None


def _has_lock(folder: Path) -> bool:
    return any((folder / records / "lock.json").is_file() for records in RECORD_FOLDERS)
