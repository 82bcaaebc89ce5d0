"""How the files in an author's folder stand against the versions that a registry has."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from clawhub.errors import ClawhubError, NotFoundError, RegistryError, attempt
from clawhub.parallel import attempt_all
from clawhub.registry.base import Registry
from clawhub.skill.files import Hashes
from clawhub.skill.ref import SkillRef
from clawhub.skill.release import Release
from clawhub.skill.version import version_key

# How a registry says that it has no such version for the public: hidden, unknown, withdrawn, held.
_NOT_PUBLIC = (403, 404, 410, 423)


class Standing(Struct, frozen=True):
    """`superseded`: the files are those of `match`, which is public but is not the latest."""

    state: Literal["new", "changed", "synced", "pending", "blocked", "superseded"]
    latest: str | None = None
    match: str | None = None
    latest_paths: frozenset[str] | None = None


def find_standing(
    registry: Registry,
    ref: SkillRef,
    fingerprint: str,
    is_same: Callable[[Hashes], bool],
    *,
    order_in_doubt: bool,
    tags: Iterable[str] = (),
) -> Standing:
    """One request settles an unchanged skill. Otherwise `is_same` judges the hashes of a version's files.

    With `order_in_doubt`, a fingerprint that matches nothing proves nothing. A version that one of
    `tags` points to counts as current, as the latest does.
    """
    try:
        found = registry.match(ref, fingerprint)
    except NotFoundError:
        return Standing("new")
    latest, match = found.latest, found.version
    if latest is None:
        return Standing("pending" if match else "new", None, match)
    if match == latest:
        return Standing("synced", latest, match)

    head = _public(registry, ref, version=latest)
    if head and is_same(head.hashes):
        return Standing("synced", latest, latest)
    paths = frozenset(head.hashes) if head else None
    if match is None and order_in_doubt:
        if head is None:
            raise ClawhubError(
                f"the registry does not list the files of {latest}, so a change cannot be told"
            )
        match = _search_versions(registry, ref, latest, is_same)
    if match is None:
        return Standing("changed", latest, None, paths)

    if version_key(match) > version_key(latest):
        ahead = _public(registry, ref, version=match)
        if ahead is None or ahead.verdict in ("pending", "malicious"):
            return Standing("blocked" if ahead and ahead.verdict == "malicious" else "pending", latest, match)
    tagged = (_public(registry, ref, tag=tag) for tag in tags if tag != "latest")
    is_current = any(release and release.version == match for release in tagged)
    return Standing("synced" if is_current else "superseded", latest, match, paths)


def _public(
    registry: Registry, ref: SkillRef, *, version: str | None = None, tag: str | None = None
) -> Release | None:
    release = attempt(registry.release, ref, version=version, tag=tag)
    if isinstance(release, RegistryError) and release.status in _NOT_PUBLIC:
        return None
    if isinstance(release, ClawhubError):
        raise release
    return release


def _search_versions(
    registry: Registry, ref: SkillRef, latest: str, is_same: Callable[[Hashes], bool]
) -> str | None:
    others = [info.version for info in registry.versions(ref) if info.version != latest]
    for release in attempt_all(lambda version: _public(registry, ref, version=version), others):
        if isinstance(release, ClawhubError):
            raise release
        if release and is_same(release.hashes):
            return release.version
    return None
