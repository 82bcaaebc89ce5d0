"""The one way that a workspace changes: stage, write the journal, rename, write the lock.

Before the journal exists nothing has changed. After that, this command or the next one plays it
to the end. A skill that cannot be changed is put back as it was, and the others go ahead.
"""

import itertools
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from clawhub import fs
from clawhub.errors import ClawhubError, from_os_error
from clawhub.skill.digest import sha256
from clawhub.workspace.backups import RECORD, Backups
from clawhub.workspace.journal import WHOLE, Journal, Moves, Step, read_journal
from clawhub.workspace.lock import Entry, write_lock
from clawhub.workspace.reconcile import File, Patch
from clawhub.workspace.staging import copy_tree, discard, make_private, make_staging, write_files
from clawhub.workspace.workspace import Workspace

if TYPE_CHECKING:
    from filelock import BaseFileLock

_JOURNAL = "journal.json"

Replacement = Mapping[str, File] | Path
"""A whole folder: its files, or a folder to copy."""


class Transaction:
    """Staging is safe from many threads. In a dry run nothing is locked or written."""

    def __init__(self, workspace: Workspace, command: str, *, dry_run: bool = False) -> None:
        self._workspace, self._command, self._dry_run = workspace, command, dry_run
        self._backups = Backups(workspace.local)
        self._mutex, self._ids = threading.RLock(), itertools.count(1)
        self._guard: BaseFileLock | None = None
        self._staging: Path | None = None
        self._backup_id, self._is_closed = 0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        if self._guard:
            try:
                with suppress(ClawhubError, OSError):  # What is left, the next command takes up.
                    _clear_staging(self._workspace)
            finally:
                self._guard.release()

    def begin(self) -> None:
        """Shut other commands out, and read the lock again. Put off until something is to change."""
        with self._mutex:
            if self._is_closed:
                raise ClawhubError("interrupted")
            if self._dry_run or self._guard:
                return
            guard = acquire(self._workspace)
            try:
                _clear_staging(self._workspace)
                self._workspace.reread_lock()
            except BaseException:
                guard.release()
                raise
            self._guard = guard

    def stage(
        self, before: Entry | None, after: Entry | None, change: Patch | Replacement | None = None
    ) -> Step:
        """Prepare the change to one skill. With no `change`, only its lock entry changes."""
        entry = after or before
        assert entry
        step = Step(id=next(self._ids), key=entry.key)
        step.before, step.after = (each.fields if each else None for each in (before, after))
        step.old_key = before.key if before and before.key != entry.key else None
        if isinstance(change, Patch):
            step.remove = change.remove
            step.write = {path: sha256(file.content) for path, file in change.write.items()}
        elif change is not None:
            step.write = {WHOLE: ""}
        if step.write and not self._dry_run:
            new = self._staging_folder() / "new" / str(step.id)
            if isinstance(change, Path):
                copy_tree(change, new)
            else:
                write_files(str(new), change.write if isinstance(change, Patch) else change or {})
            if isinstance(change, Patch) and change.merged:
                merged = self._staging_folder() / "merged" / str(step.id)
                merged.parent.mkdir(exist_ok=True)
                write_files(str(merged), {path: change.write[path] for path in change.merged})
        return step

    def commit(self, steps: Sequence[Step]) -> dict[int, ClawhubError]:
        """Carry out `steps`. Returns, by step id, why those that failed did."""
        if self._dry_run or not steps:
            return {}
        workspace = self._workspace
        staging = self._staging_folder(for_files=any(step.moves_files for step in steps))
        self._backup_id = self._backups.next_id()
        journal = Journal(
            id=self._backup_id,
            command=self._command,
            time=int(time.time()),
            skills_dir=skills_dir_name(workspace),
            steps=list(steps),
        )
        fs.write_atomic(staging / _JOURNAL, msgspec.json.encode(journal))
        failures = _play(workspace, staging, journal)
        try:
            _clear_staging(workspace)
        except OSError as error:
            workspace.reporter.warn(f"the backup stays in {staging} for now: {from_os_error(error)}")
        return failures

    def backup_of(self, step: Step) -> Path | None:
        """Where the files that a committed step moved away are now."""
        folder = self._backups.folder(self._backup_id) / "old" / str(step.id)
        return folder if os.path.lexists(folder) else None

    def _staging_folder(self, *, for_files: bool = True) -> Path:
        with self._mutex:
            self.begin()
            if self._staging is None:
                areas = self._workspace.staging_areas
                staging = make_staging(*areas) if for_files else areas[0]
                (staging / "new").mkdir(parents=True)
                self._staging = staging
            return self._staging


def skills_dir_name(workspace: Workspace) -> str:
    inside = workspace.skills_dir.is_relative_to(workspace.workdir)
    return (
        workspace.skills_dir.relative_to(workspace.workdir) if inside else workspace.skills_dir
    ).as_posix()


def acquire(workspace: Workspace, *, wait: bool = True) -> "BaseFileLock":
    """Take the workspace's turn. The system frees it when a process dies."""
    from filelock import FileLock, Timeout

    make_private(workspace.local)
    guard = FileLock(workspace.local / "busy", thread_local=False)
    try:
        guard.acquire(timeout=1 if wait else 0, poll_interval=0.02)
    except Timeout:
        if not wait:
            raise
        workspace.reporter.note(f"waiting for another clawhub command in {workspace.workdir}")
        guard.acquire()
    return guard


def recover(workspace: Workspace) -> None:
    """Finish what a killed command left. A command that is still at work is waited for only mid-commit."""
    is_mid_commit = any((staging / _JOURNAL).exists() for staging in workspace.staging_areas)
    with suppress(*(() if is_mid_commit else (OSError,))):
        guard = acquire(workspace, wait=is_mid_commit)
        try:
            _clear_staging(workspace)
        finally:
            guard.release()


def _clear_staging(workspace: Workspace) -> None:
    """Bring each staging folder to its end, however far it got."""
    for staging in filter(os.path.lexists, workspace.staging_areas):
        if (staging / _JOURNAL).exists():
            journal = read_journal(staging / _JOURNAL)
            if journal.skills_dir != skills_dir_name(workspace):
                hint = f"run `clawhub list --dir {journal.skills_dir}` to finish it"
                raise ClawhubError(f"a `clawhub {journal.command}` was interrupted here", hint=hint)
            workspace.reporter.note(f"finishing an interrupted `clawhub {journal.command}`")
            for error in _play(workspace, staging, journal).values():
                workspace.reporter.warn(error.message)
        if (staging / RECORD).exists():
            discard(staging / "new")
            Backups(workspace.local).add(staging, read_journal(staging / RECORD))
        for partial in (*workspace.local.parent.glob(".lock.json.*.part"), *workspace.local.glob(".*.part")):
            discard(partial)
        with suppress(FileNotFoundError):
            (staging / RECORD).unlink()
        discard(staging)


def _play(workspace: Workspace, staging: Path, journal: Journal) -> dict[int, ClawhubError]:
    moves = {step.id: Moves(step, staging, workspace.skills_dir) for step in journal.steps}
    lock = workspace.reread_lock()  # A damaged lock stops us before any file moves.
    failures = {}
    for step in journal.steps:
        try:
            moves[step.id].forward()
        except OSError as error:
            moves[step.id].back()
            failures[step.id] = from_os_error(error)
    done = [step for step in journal.steps if step.id not in failures]
    try:
        if failures:
            journal.steps = done
            fs.write_atomic(staging / _JOURNAL, msgspec.json.encode(journal))
        if changes := {key: fields for step in done for key, fields in step.lock_changes.items()}:
            write_lock(workspace.workdir, lock.changed(changes))
    except OSError as error:
        # Renames need no space, so even on a full disk everything can go back.
        for step in done:
            moves[step.id].back()
        (staging / _JOURNAL).unlink()
        return dict.fromkeys(moves, from_os_error(error)) | failures
    (staging / _JOURNAL).rename(staging / RECORD)
    workspace.reread_lock()
    return failures
