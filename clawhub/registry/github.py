"""Skills that a registry lists while their files stay on GitHub."""

import re
from tempfile import SpooledTemporaryFile

from clawhub.errors import IntegrityError, NotFoundError, RegistryError
from clawhub.net import Http
from clawhub.registry.api import Api
from clawhub.registry.base import scope
from clawhub.registry.wire import Wire
from clawhub.skill.digest import github_content_hash
from clawhub.skill.files import MAX_SKILL_BYTES, Files
from clawhub.skill.folder import read_skill_zip
from clawhub.skill.ref import SkillRef
from clawhub.skill.source import is_commit

CODELOAD = "https://codeload.github.com"
_REPO = re.compile(r"[A-Za-z0-9][\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)


class Snapshot(Wire):
    """A folder of a repository at one commit."""

    repo: str
    path: str
    commit: str
    content_hash: str | None = None

    def check(self, files: Files) -> None:
        # For a skill at a repository's root, the registry hashes only the top-level files.
        hashed = [files] if self.path else [files, {p: data for p, data in files.items() if "/" not in p}]
        if self.content_hash and self.content_hash not in map(github_content_hash, hashed):
            raise IntegrityError(
                f"GitHub has other files at {self.commit[:12]} than the registry lists "
                f"(hash {github_content_hash(files)[:12]}, expected {self.content_hash[:12]})"
            )


class Located(Wire):
    github: Snapshot | None = None
    canonical_ref: str | None = None
    """For a skills.sh name: the registry's own copy, if it has one."""


def locate(api: Api, skill: SkillRef | str, *, unverified: bool) -> Located:
    """Ask where the files of a registry skill, or of a skills.sh `owner/repo/slug`, are."""
    path = ["skills", skill.slug] if isinstance(skill, SkillRef) else ["skills-sh", *skill.split("/")]
    query = {
        **(scope(skill) if isinstance(skill, SkillRef) else {}),
        "forceInstall": "1" if unverified else None,
    }
    try:
        found = api.call(Located, "GET", *path, "install", query=query)
    except NotFoundError:
        raise NotFoundError(f"{api.location} does not list {skill}") from None
    except RegistryError as error:
        if error.status == 423 and not unverified:
            error.hint = "try again later; --force-install takes it before the registry has verified it"
        raise
    if not (found.github.content_hash if found.github else found.canonical_ref):
        raise api.nonsense(f"no source, or no hash, for {skill}")
    return found


def download(http: Http, codeload: str, snapshot: Snapshot) -> Files:
    """No token goes with this request."""
    if not _REPO.fullmatch(snapshot.repo) or not is_commit(snapshot.commit):
        raise IntegrityError(f"{snapshot.repo} at {snapshot.commit} is not a GitHub repository and commit")
    url = f"{codeload.rstrip('/')}/{snapshot.repo}/zip/{snapshot.commit}"
    with SpooledTemporaryFile(1 << 20) as zipped:
        response = http.request("GET", url, sink=zipped, max_bytes=MAX_SKILL_BYTES)
        if not response.ok:
            cause = f"GitHub answered {response.status} for {snapshot.repo} at {snapshot.commit[:12]}"
            raise RegistryError(cause, status=response.status)
        files = read_skill_zip(
            zipped, f"the download of {snapshot.repo}", strip=1, under=snapshot.path.strip("/")
        )
    snapshot.check(files)
    return files
