"""Bringing one skill's versions, tags and verdicts from any registry into a folder registry."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from clawhub.errors import BlockedError, ClawhubError, IntegrityError, NotFoundError, attempt
from clawhub.registry import wire
from clawhub.registry.base import Registry, VersionInfo
from clawhub.registry.editing import Edit
from clawhub.registry.folder import FolderRegistry
from clawhub.registry.stored import Entry, StoredSkill, StoredVerdict
from clawhub.skill.digest import content_digest
from clawhub.skill.files import META_FILE, Files, find_skill_file
from clawhub.skill.ref import SkillRef
from clawhub.skill.release import Release, Verdict
from clawhub.skill.version import version_key


class Mirrored(Struct):
    """What became of one version."""

    name: str
    version: str | None
    action: Literal["copied", "refreshed", "unchanged", "skipped", "failed"]
    verdict: Verdict | None = None
    note: str | None = None
    error: ClawhubError | None = None


class Copier:
    """Copies the skill that `source` has `chosen` of, under the name `ref`. Call `prepare` first."""

    def __init__(self, source: Registry, dest: FolderRegistry, ref: SkillRef, chosen: Release) -> None:
        if not ref.owner:
            raise ClawhubError(f"{source.location} does not say who owns {ref}", hint=f"name it @OWNER/{ref}")
        self.ref, self._owner = ref, ref.owner
        self._source, self._dest, self._chosen = source, dest, chosen
        self.versions: dict[str, VersionInfo] = {}
        self._listing: wire.Listing | None = None
        self._held = dest.load(ref.owner, ref.slug)

    def prepare(self, *, dry_run: bool) -> None:
        """Learn the source's tags and history, and bring what the folder already holds in line."""
        shared = self._shared_versions()
        try:
            self._listing = msgspec.convert(self._source.detail(self._chosen.ref), wire.Detail).skill
            self.versions = {info.version: info for info in self._source.versions(self._chosen.ref)}
        except NotFoundError:
            pass  # The public registry hides these once the latest version is found malicious.
        except msgspec.ValidationError as error:
            raise ClawhubError(f"{self._source.location} describes {self.ref} wrongly: {error}") from error
        if self._held.stored and not dry_run:
            with self._dest.edit(self._owner, self.ref.slug) as edit:
                for version in shared:
                    edit.index.versions[version].mirrored_from = self._source.location
                self._copy_tags(edit)

    def copy(self, version: str, *, is_required: bool, dry_run: bool) -> tuple[Mirrored, bytes]:
        """The outcome, and the version's `SKILL.md`. A malicious version is an error only if required."""
        name, held = str(self.ref), self._held
        if version in held.stored and not is_required:
            return Mirrored(name, version, "unchanged", held.stored[version].verdict), _main(
                held.read(version)
            )
        release = self._chosen if is_required else self._source.release(self._chosen.ref, version=version)
        if release.verdict == "malicious":
            if is_required:
                raise BlockedError(f"{self._source.location} calls this version malicious")
            return Mirrored(name, version, "skipped", "malicious", "the source calls it malicious"), b""
        if version in held.stored:
            self._insist_on_same(release, held)
            return Mirrored(name, version, "unchanged", release.verdict), _main(held.read(version))
        if dry_run:
            main = find_skill_file(release.hashes)
            content = self._source.file(release.ref, version, main) if main else b""
            return Mirrored(name, version, "copied", release.verdict), content
        files = self._source.download(release)
        self._store(release, {path: content for path, content in files.items() if path != META_FILE})
        return Mirrored(name, version, "copied", release.verdict), _main(files)

    def _store(self, release: Release, files: Files) -> None:
        info = self.versions.get(release.version)
        entry = Entry(
            created_at=release.created_at,
            changelog=(info and info.changelog) or "",
            display_name=self._listing.display_name if self._listing else None,
            verdict=_storable(release.verdict),
            mirrored_from=self._source.location,
        )
        with self._dest.edit(self._owner, self.ref.slug) as edit:
            if release.version in edit.skill.stored:  # Another run was quicker.
                self._insist_on_same(release, edit.skill)
                return
            edit.add(release.version, files, entry)
            latest = edit.index.tags.get("latest")
            if latest and version_key(release.version) > version_key(latest):
                del edit.index.tags["latest"]  # For the source's own, or failing that the highest.
            self._copy_tags(edit)

    def _copy_tags(self, edit: Edit) -> None:
        """A tag that has moved to a version that is not here stays where it was."""
        if self._listing:
            here, before = edit.index.versions, edit.index.tags
            tags = ((tag, v if v in here else before.get(tag)) for tag, v in self._listing.tags.items())
            edit.index.tags = {tag: version for tag, version in tags if version}

    def _shared_versions(self) -> list[str]:
        """The versions that came from elsewhere, but that this source has too.

        With none in common the two may be unrelated, and a stranger's skill must not join a private one.
        """
        held, shared = self._held, []
        foreign = [v for v, entry in held.stored.items() if entry.mirrored_from != self._source.location]
        for version in foreign:
            try:
                release = self._source.release(self._chosen.ref, version=version)
            except NotFoundError:
                continue
            self._insist_on_same(release, held)
            shared.append(version)
        if held.stored and len(foreign) == len(held.stored) and not shared:
            raise IntegrityError(
                f"the folder's {self.ref} has no version in common with that of {self._source.location}",
                hint="they may be unrelated; move the skill's folder away to replace it",
            )
        return shared

    def _insist_on_same(self, release: Release, held: StoredSkill) -> None:
        digest = content_digest(held.hashes(release.version))
        if digest != release.digest:
            raise IntegrityError(
                f"{self._source.location} has other files for {release.version} than the folder "
                f"(digest {release.digest[:12]}, stored {digest[:12]})",
                hint="a version is never replaced; if you trust the change, delete the version's folder",
            )


def refresh_verdicts(
    source: Registry, dest: FolderRegistry, refs: Sequence[SkillRef], *, dry_run: bool
) -> list[Mirrored]:
    """Bring over the current verdict on each version that these skills have from `source`."""
    skills = (attempt(dest.load, ref.owner, ref.slug) for ref in refs if ref.owner)
    held = [
        (skill, version)
        for skill in skills
        if isinstance(skill, StoredSkill)
        for version in skill.newest_first()
        if skill.versions[version].mirrored_from == source.location
    ]
    outcomes = []
    verdicts = source.verdicts([(skill.ref, version) for skill, version in held])
    for (skill, version), verdict in zip(held, verdicts, strict=True):
        before, after = skill.versions[version].verdict, _storable(verdict)
        outcome = Mirrored(str(skill.ref), version, "unchanged", after or before or "unscanned")
        if verdict == "gone":
            outcome.verdict, outcome.note = "gone", "the source no longer has it; the copy is kept"
        elif after not in (None, before):
            outcome.action, outcome.note = "refreshed", f"was {before or 'unscanned'}, is now {after}"
            if not dry_run:
                with dest.edit(skill.owner, skill.slug) as edit:
                    edit.index.versions[version].verdict = after
        outcomes.append(outcome)
    return outcomes


def _storable(verdict: Verdict) -> StoredVerdict | None:
    return None if verdict == "unscanned" or verdict == "gone" else verdict


def _main(files: Files) -> bytes:
    return files.get(find_skill_file(files) or "", b"")
