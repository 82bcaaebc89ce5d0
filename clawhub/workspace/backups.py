"""What each command moved out of the way, kept with its journal so that it can be undone."""

import errno
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from clawhub import fs
from clawhub.errors import FormatError
from clawhub.skill.source import LocalPath
from clawhub.workspace.edits import Baseline, find_edits
from clawhub.workspace.journal import Journal, Step, read_journal
from clawhub.workspace.lock import Entry
from clawhub.workspace.origin import read_origin
from clawhub.workspace.staging import copy_tree, discard

KEPT_BACKUPS = 20
RECORD = "record.json"


class Backup(Struct):
    folder: Path
    journal: Journal

    def files_of(self, step: Step) -> Path:
        return self.folder / "old" / str(step.id)

    def merges_of(self, step: Step) -> Path:
        """What the step's merges wrote. Later edits to those files start from there, not from the release."""
        return self.folder / "merged" / str(step.id)

    def holds_user_files(self, step: Step) -> bool:
        """Judged by content, against the origin record that was moved with the files."""
        old = self.files_of(step)
        # The folder that a skill was installed from may be gone by the time that it is uninstalled.
        was_local = (
            step.before and not step.after and isinstance(Entry(step.key, step.before).source, LocalPath)
        )
        if was_local or old.is_symlink() or not old.is_dir():
            return os.path.lexists(old)
        edits = find_edits(old, Baseline.of(read_origin(old)))
        return bool(edits.modified or edits.added)

    def drop(self, steps: list[Step]) -> None:
        dropped = {step.id for step in steps}
        self.journal.steps = [step for step in self.journal.steps if step.id not in dropped]
        # The record goes first: a rollback must never meet a half-deleted backup.
        fs.write_atomic(self.folder / RECORD, msgspec.json.encode(self.journal))
        parts = [*map(self.files_of, steps), *map(self.merges_of, steps)]
        for folder in parts if self.journal.steps else [self.folder]:
            discard(folder)


class Backups:
    def __init__(self, local: Path) -> None:
        self._root = local / "backups"
        self._rejected = local / "rolled-back.json"

    def folder(self, backup_id: int) -> Path:
        return self._root / str(backup_id)

    def next_id(self) -> int:
        return max(self._ids(), default=0) + 1

    def newest_first(self) -> list[Backup]:
        return list(filter(None, map(self._read, self._ids())))

    def add(self, staging: Path, journal: Journal) -> None:
        """Turn the staging folder of a finished transaction into a backup."""
        self._use_up(journal)
        steps = [step for step in journal.steps if step.moves_files]
        # Putting back a missing folder leaves nothing to undo.
        if any(step.lock_changes for step in steps) or any((staging / "old").glob("*")):
            self._root.mkdir(exist_ok=True)
            self._move_in(staging, self.folder(journal.id))
            with suppress(OSError):
                self._prune()

    def rolled_back(self) -> dict[str, list[str]]:
        """For each skill, the versions that `update --all` passes over."""
        try:
            return msgspec.json.decode(self._rejected.read_bytes(), type=dict[str, list[str]])
        except (FileNotFoundError, ValueError):
            return {}

    def _use_up(self, journal: Journal) -> None:
        undone = {step.undoes: step for step in journal.steps if step.undoes}
        if not undone:
            return
        rejected = self.rolled_back()
        for step in undone.values():
            if step.before and step.after and (version := step.before["version"]) != step.after["version"]:
                rejected[step.key] = sorted({*rejected.get(step.key, ()), version} - {None})
        fs.write_atomic(self._rejected, fs.pretty_json(rejected))
        for backup in filter(None, map(self._read, {backup_id for backup_id, _ in undone})):
            backup.drop([step for step in backup.journal.steps if (backup.journal.id, step.id) in undone])

    def _move_in(self, staging: Path, destination: Path) -> None:
        try:
            staging.rename(destination)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            partial = self._root / ".copying"
            if not destination.exists():
                discard(partial)
                copy_tree(staging, partial)
                partial.rename(destination)
            (staging / RECORD).unlink()

    def _prune(self) -> None:
        for backup in filter(None, map(self._read, self._ids()[KEPT_BACKUPS:])):
            spare = [step for step in backup.journal.steps if not backup.holds_user_files(step)]
            if spare or not backup.journal.steps:
                backup.drop(spare)

    def _ids(self) -> list[int]:
        names = os.listdir(self._root) if self._root.is_dir() else []
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)

    def _read(self, backup_id: int) -> Backup | None:
        """What cannot be read is neither offered nor pruned."""
        with suppress(OSError, FormatError):
            return Backup(self.folder(backup_id), read_journal(self.folder(backup_id) / RECORD))
        return None
