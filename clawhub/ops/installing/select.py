"""Choosing which version of a skill to take from a registry."""

import time
from contextlib import suppress

from msgspec import Struct

from clawhub.errors import NotFoundError, TooYoungError
from clawhub.registry.base import Registry
from clawhub.skill.ref import Selector, SkillRef
from clawhub.skill.release import Release


class Choice(Struct, frozen=True):
    release: Release
    head: str | None
    """The version that `latest`, or the tag asked for, points at."""


def choose(registry: Registry, ref: SkillRef, selector: Selector, *, min_age: int = 0) -> Choice:
    """The latest version if it fits, else the highest that does. `min_age` spares an exact version."""
    if selector.version:
        return _exact(registry, ref, selector.version)
    head = registry.release(ref, tag=selector.tag)
    head_fits = selector.allows(head.version)
    if head_fits and is_old_enough(head.created_at, min_age):
        return Choice(head, head.version)

    from clawhub.skill.version import newest_first, version_key

    dates = {} if selector.tag not in (None, "latest") else _dates(registry, head.ref)
    wanted = selector if selector.range else Selector(range=">=0")
    fitting = [version for version in newest_first(dates) if wanted.allows(version)]
    if head_fits:
        # What lies above latest was rolled back by its publisher.
        fitting = [version for version in fitting if version_key(version) < version_key(head.version)]
    for version in fitting:
        if is_old_enough(dates[version], min_age):
            return Choice(registry.release(head.ref, version=version), head.version)
    if head_fits or fitting:
        newest = head.version if head_fits else fitting[0]
        raise TooYoungError(
            f"{ref} {newest} has not reached the minimum age", hint="wait, or name the exact version"
        )
    hint = f"latest is {head.version}; list the rest with `clawhub inspect {ref} --versions`"
    raise NotFoundError(f"no version of {ref} matches {selector}", hint=hint)


def is_old_enough(created_at: int | None, min_age: int) -> bool:
    return not min_age or (created_at is not None and created_at <= (time.time() - min_age) * 1000)


def _exact(registry: Registry, ref: SkillRef, version: str) -> Choice:
    """Latest is asked for first: it is the likeliest answer, and `update` needs to know if it was."""
    head = None
    with suppress(NotFoundError):
        head = registry.release(ref)
    release = head if head and head.version == version else registry.release(ref, version=version)
    return Choice(release, head.version if head else None)


def _dates(registry: Registry, ref: SkillRef) -> dict[str, int | None]:
    return {info.version: info.created_at for info in registry.versions(ref)}
