"""A workdir: its lock, and the skill folders that the lock speaks of."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from clawhub.errors import ClawhubError, NotFoundError
from clawhub.reporter import Reporter
from clawhub.skill.files import RECORD_FOLDERS, SKILL_FILE, find_skill_file
from clawhub.skill.ref import SkillRef
from clawhub.skill.source import parse_skills_sh
from clawhub.urls import is_url, registry_location
from clawhub.workspace.lock import Entry, Lock, lock_path, read_lock
from clawhub.workspace.origin import Origin, read_origin


class Skill:
    """An entry of the lock, beside what its folder holds."""

    def __init__(self, workspace: "Workspace", entry: Entry) -> None:
        self.entry, self.name = entry, entry.key
        self.folder = workspace.skills_dir / entry.folder_name
        self._workdir = workspace.workdir

    @cached_property
    def origin(self) -> Origin | None:
        return read_origin(self.folder)

    @property
    def ref(self) -> SkillRef:
        ref = self.entry.ref
        return ref if ref.owner or not self.origin else SkillRef(ref.slug, self.origin.owner)

    @cached_property
    def registry(self) -> str | None:
        """Where it came from. The official CLI records that in the origin alone."""
        recorded = self.entry.registry or (self.origin.registry if self.origin else None)
        return registry_location(recorded, self._workdir) if recorded else None

    @property
    def version_on_disk(self) -> str | None:
        return self.origin.version if self.origin else self.entry.version

    @property
    def is_in_place(self) -> bool:
        """Whether the folder holds the release that the lock wants, edited or not."""
        origin, entry = self.origin, self.entry
        if origin is None or origin.version != entry.version:
            return False
        pairs = ((origin.digest, entry.digest), (origin.owner, entry.ref.owner))
        # Under another spelling, which the other tools keep, OpenClaw would not load it.
        is_loadable = os.path.isfile(f"{self.folder}/{SKILL_FILE}")
        return is_loadable and all(ours == theirs for ours, theirs in pairs if ours and theirs)


class Workspace:
    def __init__(self, workdir: Path, skills_dir: Path, reporter: Reporter) -> None:
        self.workdir, self.skills_dir, self.reporter = workdir, skills_dir, reporter
        self.local = workdir / RECORD_FOLDERS[0] / "local"
        # The second serves when `skills/` is on another file system, since no rename crosses one.
        self.staging_areas = (self.local / "staging", skills_dir / ".clawhub-staging")
        self._lock: Lock | None = None

    @property
    def lock(self) -> Lock:
        """The lock as last read. Reading it first finishes whatever a killed command left half done."""
        return self._lock or self.refresh()

    def refresh(self) -> Lock:
        """Catch up with what other programs have done."""
        if any(map(os.path.lexists, self.staging_areas)):
            from clawhub.workspace.transaction import recover

            recover(self)
        return self.reread_lock()

    def reread_lock(self) -> Lock:
        self._lock = read_lock(lock_path(self.workdir))
        return self._lock

    def skills(self) -> list[Skill]:
        return [Skill(self, entry) for entry in self.lock]

    def skill(self, key: str) -> Skill | None:
        entry = self.lock.get(key)
        return Skill(self, entry) if entry else None

    def namesakes(self, slug: str) -> list[Skill]:
        return [Skill(self, entry) for entry in self.lock.with_slug(slug)]

    def find(self, name: str) -> Skill:
        """The installed skill that a user means by a lock key or a reference."""
        if skill := self.skill(name):
            return skill
        listed = parse_skills_sh(name)
        ref = SkillRef.parse(listed.name.rpartition("/")[2] if listed else name.rstrip("/"))
        found = [skill for skill in self.namesakes(ref.slug) if ref.owner in (None, skill.ref.owner)]
        if len(found) > 1:
            names = ", ".join(skill.name for skill in found)
            raise ClawhubError(f"several installed skills are called {ref}", hint=f"name one: {names}")
        if not found:
            raise NotFoundError(f"not installed in {self.skills_dir}", hint="`clawhub list` shows what is")
        return found[0]

    def pick(self, names: Iterable[str]) -> list[Skill]:
        """The skills named, or with no names all of them, as of now."""
        self.refresh()
        picked = []
        for name in names:
            try:
                picked.append(self.find(name))
            except NotFoundError as error:
                raise NotFoundError(f"{name} is {error}", hint=error.hint) from None
        return picked or self.skills()

    def untracked(self) -> list[Path]:
        """The skill folders that the lock does not mention."""
        tracked = {entry.folder_name for entry in self.lock}
        names = (name for name in self.folder_names() if name not in tracked)
        return [folder for name in names if holds_skill(folder := self.skills_dir / name)]

    def folder_names(self) -> list[str]:
        """Every name below the skills folder that could be a skill's, `@owner/slug` included."""
        names: list[str] = []
        for name in _visible_names(self.skills_dir):
            scoped = name.startswith("@")
            names += (
                [f"{name}/{slug}" for slug in _visible_names(self.skills_dir / name)] if scoped else [name]
            )
        return names

    def as_recorded(self, location: str) -> str:
        """A registry inside the workdir is recorded relative to it, so that a clone finds it too."""
        if is_url(location) or not Path(location).is_relative_to(root := self.workdir.resolve()):
            return location
        return f"./{Path(location).relative_to(root).as_posix()}"


def holds_skill(folder: Path) -> bool:
    return os.path.isfile(f"{folder}/{SKILL_FILE}") or find_skill_file(_visible_names(folder)) is not None


def _visible_names(folder: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
