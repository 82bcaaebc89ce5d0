"""One version of a skill, as a source describes it before any of its bytes are trusted."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from clawhub.errors import IntegrityError
from clawhub.skill.digest import content_digest, hash_files
from clawhub.skill.files import Files, authored
from clawhub.skill.ref import SkillRef

Verdict = Literal["clean", "suspicious", "malicious", "pending", "unscanned", "gone"]
"""`pending`: a scan is due. `unscanned`: none is. `gone`: the registry no longer has the version."""
WARNINGS: tuple[Verdict, ...] = ("suspicious", "malicious")


class Release(Struct, frozen=True, dict=True):
    ref: SkillRef
    """Under the current slug, which differs from the one asked for after a rename."""
    version: str
    hashes: dict[str, str]
    """Of the author's files."""
    verdict: Verdict = "unscanned"
    created_at: int | None = None
    """Unix milliseconds."""

    @cached_property
    def digest(self) -> str:
        return content_digest(self.hashes)

    def check(self, files: Files) -> None:
        """Refuse `files` unless they are exactly the ones promised."""
        actual = hash_files(authored(files))
        for path in sorted(self.hashes.keys() | actual.keys()):
            promised, found = self.hashes.get(path), actual.get(path)
            if promised == found:
                continue
            if found is None:
                problem = f"lacks {path}"
            elif promised is None:
                problem = f"holds {path}, which the registry does not list"
            else:
                problem = f"has a wrong {path} (sha256 {found[:12]}, expected {promised[:12]})"
            raise IntegrityError(
                f"the download of {self} {problem}", hint="try again; if it persists, tell the registry"
            )

    def __str__(self) -> str:
        return f"{self.ref} {self.version}"
