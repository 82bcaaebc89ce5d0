"""The written plan of a transaction, and the renames that carry it out.

A staging folder holds `new/<id>/`, the files that a step will put in place, and `old/<id>/`, those
that it has moved out of the way. Where each file lies tells how far the step got, so playing it
forward or back can be repeated after a kill at any point. Nothing is deleted, only moved.
"""

import errno
import os
from contextlib import suppress
from os.path import lexists
from pathlib import Path

import msgspec
from msgspec import Struct

from clawhub.errors import FormatError
from clawhub.fs import parents
from clawhub.workspace.lock import Fields, folder_name

WHOLE = ""
"""The path that stands for the skill's folder itself."""


class Step(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """The change to one skill."""

    id: int
    key: str
    before: Fields | None = None
    after: Fields | None = None
    """The lock entry. None where there is none."""
    old_key: str | None = None
    """Set when the skill is renamed."""
    write: dict[str, str] = {}
    """The hash of each file to put in place."""
    remove: list[str] = []
    undoes: tuple[int, int] | None = None
    """The backup and the step in it that a rollback uses up."""

    @property
    def moves_files(self) -> bool:
        return bool(self.write or self.remove or self.old_key)

    @property
    def lock_changes(self) -> dict[str, Fields | None]:
        if self.old_key:
            return {self.old_key: None, self.key: self.after}
        return {} if self.before == self.after else {self.key: self.after}


class Journal(Struct, rename="camel", kw_only=True):
    version: int = 1
    id: int
    command: str
    time: int
    """Unix seconds."""
    skills_dir: str
    """Relative to the workdir."""
    steps: list[Step]


def read_journal(path: Path) -> Journal:
    """A journal says which files to move, so one that points outside a skill is refused."""
    try:
        journal = msgspec.json.decode(path.read_bytes(), type=Journal)
        for step in journal.steps:
            for key in (step.key, step.old_key or step.key):
                folder_name(key)
            for name in (*step.write, *step.remove):
                if os.path.isabs(name) or os.path.splitdrive(name)[0] or ".." in Path(name).parts:
                    raise ValueError(f"it names the path {name!r}")
    except ValueError as error:
        hint = f"take any files of yours out of {path.parent}, then delete it"
        raise FormatError(f"{path} is damaged: {error}", hint=hint) from error
    return journal


class Moves:
    """One step's renames."""

    def __init__(self, step: Step, staging: Path, skills_dir: Path) -> None:
        self._step = step
        self._live = os.path.join(skills_dir, folder_name(step.key))
        self._former = os.path.join(skills_dir, folder_name(step.old_key or step.key))
        self._new = os.path.join(staging, "new", str(step.id))
        self._old = os.path.join(staging, "old", str(step.id))

    def forward(self) -> None:
        if self._step.old_key and not lexists(self._live) and lexists(self._former):
            _move(self._former, self._live)
        for path in self._step.remove:
            live, _, old = self._places(path)
            if not lexists(old) and lexists(live):
                self._refuse_links(path)
                _move(live, old)
        for path in self._step.write:
            live, new, old = self._places(path)
            if lexists(new):
                self._refuse_links(path)
                if lexists(live):
                    _move(live, _unused(old))
                _move(new, live)
        self._prune(self._step.remove)

    def back(self) -> None:
        for path in self._step.write:
            live, new, _ = self._places(path)
            if not lexists(new) and lexists(live):
                _move(live, new)
        self._prune(list(self._step.write))
        for path in (*self._step.write, *self._step.remove):
            live, _, old = self._places(path)
            if lexists(old) and not lexists(live):
                _move(old, live)
        if self._step.old_key and lexists(self._live) and not lexists(self._former):
            _move(self._live, self._former)

    def _places(self, path: str) -> tuple[str, str, str]:
        suffix = os.sep + path if path != WHOLE else ""
        return self._live + suffix, self._new + suffix, self._old + suffix

    def _refuse_links(self, path: str) -> None:
        for parent in (WHOLE, *parents(path)) if path != WHOLE else ():
            if os.path.islink(link := self._places(parent)[0]):
                raise OSError(errno.ELOOP, "will not write through a link", link)

    def _prune(self, paths: list[str]) -> None:
        """Remove the folders that the going of `paths` has emptied."""
        for path in paths:
            with suppress(OSError):
                for parent in reversed(parents(path)):
                    os.rmdir(self._places(parent)[0])
                if path == WHOLE and "/" in folder_name(self._step.key):
                    os.rmdir(os.path.dirname(self._live))


def _move(source: str, destination: str) -> None:
    try:
        os.rename(source, destination)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        os.rename(source, destination)


def _unused(path: str) -> str:
    """The place is taken only if the user wrote the file again between a kill and its recovery."""
    while lexists(path):
        path += "~"
    return path
