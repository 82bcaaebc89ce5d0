"""One skill in a folder registry: its version folders, and the optional index beside them.

No link below the registry's own folder is ever followed.
"""

import os
import stat
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal

import msgspec
from msgspec import Struct

from clawhub import archive, fs
from clawhub.errors import FormatError, IntegrityError
from clawhub.skill.digest import sha256
from clawhub.skill.files import MAX_SKILL_BYTES, MAX_SKILL_FILES, Files, find_skill_file, is_installable
from clawhub.skill.ref import SkillRef
from clawhub.skill.version import parse_version, version_key

INDEX_FILE = "index.json"
FORMAT = 1

StoredVerdict = Literal["clean", "suspicious", "malicious", "pending", "unscanned"]

_MAX_SUMMARY = 1024
_MAX_NAME_BYTES = 255
_LITTER = frozenset({".DS_Store", "__pycache__"})


class File(Struct, frozen=True, gc=False):
    sha256: str
    size: int


class Entry(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """What the index knows of a version. For one that was copied in by hand, that may be nothing."""

    created_at: int | None = None
    changelog: str = ""
    display_name: str | None = None
    summary: str | None = None
    files: dict[str, File] | None = None
    """Seals the version: only these files are served, and only with these contents."""
    verdict: StoredVerdict | None = None
    mirrored_from: str | None = None
    state: Literal["listed", "withdrawn", "incomplete"] = "listed"


class Index(Struct, rename="camel", omit_defaults=True):
    format: int
    versions: dict[str, Entry] = {}
    tags: dict[str, str] = {}
    topics: list[str] = []
    categories: list[str] = []
    deleted: bool = False


@lru_cache(4096)
def is_version(name: str) -> bool:
    """Whether `name` can be a version's folder."""
    return len(name) <= 128 and parse_version(name) is not None


def is_prerelease(version: str) -> bool:
    return "-" in version.partition("+")[0]


def is_real_folder(path: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def subfolders(path: str) -> list[str]:
    try:
        with os.scandir(path) as listing:
            return [entry.name for entry in listing if entry.is_dir(follow_symlinks=False)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def describe(files: Files) -> dict[str, File]:
    return {path: File(sha256(content), len(content)) for path, content in files.items()}


def check_layout(sizes: dict[str, int]) -> None:
    """Refuse a set of files that no client would install."""
    archive.check_totals(
        len(sizes), sum(sizes.values()), max_files=MAX_SKILL_FILES, max_bytes=MAX_SKILL_BYTES
    )
    archive.check_paths(sizes)
    if any(len(name.encode()) > _MAX_NAME_BYTES for path in sizes for name in path.split("/")):
        raise IntegrityError(f"it holds a file name of more than {_MAX_NAME_BYTES} bytes")
    if not find_skill_file(sizes):
        raise IntegrityError("it has no SKILL.md")


def summarize(skill_file: bytes, slug: str) -> str:
    from clawhub.skill.metadata import parse_skill

    return parse_skill(skill_file, slug).description[:_MAX_SUMMARY]


class StoredSkill:
    """A snapshot of `<root>/<owner>/<slug>`. The files of its versions are read on demand."""

    def __init__(self, root: str, owner: str, slug: str) -> None:
        self.owner, self.slug, self.ref = owner, slug, SkillRef(slug, owner)
        self.folder = f"{root}{os.sep}{owner}{os.sep}{slug}"
        exists = is_real_folder(f"{root}{os.sep}{owner}") and is_real_folder(self.folder)
        # A writer names a version in the index before its folder appears, so we look in the other order.
        present = set(filter(is_version, subfolders(self.folder))) if exists else set()
        self.index = self._read_index() if exists else Index(FORMAT)
        known = self.index.versions
        present.update(v for v in known.keys() - present if is_version(v) and is_real_folder(self.path(v)))
        unindexed = present - known.keys()
        known.update({version: Entry() for version in unindexed})
        self.stored = {v: known[v] for v in present if known[v].state != "incomplete"}
        self.versions = {v: entry for v, entry in self.stored.items() if entry.state == "listed"}
        self.tags = {tag: version for tag, version in self.index.tags.items() if version in self.versions}
        if self.versions:
            tagged = self.tags.get("latest")
            self.tags["latest"] = _latest(tagged, unindexed if tagged else self.versions)

    @property
    def is_listed(self) -> bool:
        return bool(self.versions) and not self.index.deleted

    @property
    def latest(self) -> str:
        return self.tags["latest"]

    @property
    def display_name(self) -> str:
        return self.versions[self.latest].display_name or self.slug

    @cached_property
    def summary(self) -> str:
        recorded = self.versions[self.latest].summary
        return summarize(self.skill_file(self.latest), self.slug) if recorded is None else recorded

    def newest_first(self) -> list[str]:
        """By date of publication. Undated versions come first, by number."""
        return sorted(
            self.versions,
            key=lambda version: (self.versions[version].created_at or float("inf"), version_key(version)),
            reverse=True,
        )

    def date(self, version: str) -> int:
        """For the HTTP API, which has no word for undated: failing the index, when the folder arrived."""
        return self.versions[version].created_at or os.lstat(self.path(version)).st_mtime_ns // 1_000_000

    def path(self, version: str) -> str:
        return f"{self.folder}{os.sep}{version}"

    def listing(self, version: str) -> dict[str, File]:
        return self.stored[version].files or describe(self.read(version))

    def hashes(self, version: str) -> dict[str, str]:
        return {path: file.sha256 for path, file in self.listing(version).items()}

    def skill_file(self, version: str) -> bytes:
        main = find_skill_file(self.stored[version].files or os.listdir(self.path(version)))
        return self.read(version, only=main)[main] if main else b""

    def read(self, version: str, *, only: str | None = None) -> dict[str, bytes]:
        """The files of a version, or the `only` one, checked against the seal if there is one."""
        sealed = self.stored[version].files
        try:
            found = self.scan(version)
            files = {path: _read(found[path].path) for path in found if only in (None, path)}
        except IntegrityError as error:
            raise IntegrityError(f"{self.ref} {version} is refused: {error}") from error
        if sealed:
            actual = describe(files)
            for path in sealed:
                if only in (None, path) and actual.get(path) != sealed[path]:
                    raise IntegrityError(
                        f"{self.ref} {version} is damaged: {path} is not as it was published",
                        hint="restore the file; or delete the version's folder, and mirror or publish anew",
                    )
        return files

    def scan(self, version: str) -> dict[str, os.DirEntry[str]]:
        """The files of a version, found safe to read."""
        sealed = self.stored[version].files
        found = {}
        for path, entry in fs.walk(self.path(version), is_installable):
            if not is_installable(path) or not (path in sealed if sealed else _is_content(path)):
                continue
            if not entry.is_file(follow_symlinks=False):
                raise IntegrityError(f"it holds {path!r}, which is a link or a special file")
            found[path] = entry
            if len(found) > MAX_SKILL_FILES:
                break
        check_layout({path: entry.stat(follow_symlinks=False).st_size for path, entry in found.items()})
        return found

    def _read_index(self) -> Index:
        path, name = f"{self.folder}{os.sep}{INDEX_FILE}", f"{self.owner}/{self.slug}/{INDEX_FILE}"
        try:
            if not stat.S_ISREG(os.lstat(path).st_mode):
                raise FormatError(f"the registry's {name} is not a regular file")
            index = msgspec.json.decode(_read(path).decode("utf-8-sig"), type=Index)
        except FileNotFoundError:
            return Index(FORMAT)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            hint = "mend it, or delete it and lose the skill's tags, dates and verdicts"
            raise FormatError(f"the registry's {name} is damaged: {error}", hint=hint) from error
        if index.format != FORMAT:
            raise FormatError(f"the registry's {name} is in format {index.format}", hint="upgrade clawhub")
        return index


def _latest(tagged: str | None, rivals: Iterable[str]) -> str:
    """The highest version. A pre-release counts only if it is tagged, or if there is nothing else."""
    candidates = [*rivals, *filter(None, [tagged])]
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda v: (v == tagged or not is_prerelease(v), version_key(v)))


def _is_content(path: str) -> bool:
    return _LITTER.isdisjoint(path.split("/"))


def _read(path: str) -> bytes:
    # The flag closes the gap in which a file could turn into a link after it was looked at.
    no_follow = getattr(os, "O_NOFOLLOW", 0)
    with open(path, "rb", 0, opener=lambda name, flags: os.open(name, flags | no_follow)) as file:
        return file.read()
