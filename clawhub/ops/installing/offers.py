"""Getting a release's files from the cache or a registry, checked against what was promised."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from clawhub.errors import (
    AmbiguousError,
    ClawhubError,
    HostedOnGitHubError,
    IntegrityError,
    NotFoundError,
    attempt,
)
from clawhub.ops.environment import Environment
from clawhub.parallel import attempt_all
from clawhub.skill.files import Files
from clawhub.skill.ref import Selector, SkillRef
from clawhub.skill.release import Release
from clawhub.skill.source import GitHubBacked, Source
from clawhub.urls import is_url
from clawhub.workspace.lock import Entry
from clawhub.workspace.workspace import Skill

if TYPE_CHECKING:
    from clawhub.registry.base import Registry


class Offer(Struct, frozen=True):
    """A release that can be had. Every source ends as one of these."""

    release: Release
    fetch: Callable[[], Files]
    registry: str | None
    """Where it is recorded as coming from, even if a mirror serves it."""
    source: Source | None = None
    head: str | None = None
    """The version that `latest`, or the tag asked for, points at."""


class Policy(Struct, frozen=True):
    """Which releases the user is willing to be offered."""

    min_age: int = 0
    """In seconds."""
    unverified: bool = False
    """Whether a GitHub-backed skill may be taken before the registry has verified it."""


ANY = Policy()


class Channel(Struct, frozen=True):
    """A skill's own registry, and the one to ask: the same, or a mirror of it."""

    recorded: str
    serving: str


def offer_in_hand(
    release: Release, files: Files, registry: str | None, source: Source | None = None
) -> Offer:
    return Offer(release, lambda: files, registry, source)


def channel_of(env: Environment, skill: Skill) -> Channel:
    """The registry that the user chose stands in only if it has the locked version as it is recorded."""
    recorded, chosen, entry = skill.registry or env.location, env.chosen_location, skill.entry
    # The other tools record no digest. For their entries, only a folder of the user's own is trusted.
    can_vouch = entry.digest or (chosen and not is_url(chosen))
    if chosen and chosen != recorded and can_vouch and not entry.source and not env.offline:
        there = attempt(lambda: env.registry.release(skill.ref, version=entry.version))
        if isinstance(there, Release) and _is_as_recorded(there, entry):
            return Channel(recorded, chosen)
    return Channel(recorded, recorded)


def _is_as_recorded(release: Release, entry: Entry) -> bool:
    if entry.digest:
        return release.digest == entry.digest
    return entry.skill_file_hash in (None, *release.hashes.values())


def channels_of(env: Environment, skills: Sequence[Skill]) -> dict[str, Channel]:
    """By name. Only the skills from another registry than the chosen one cost a request."""
    abroad = [skill for skill in skills if skill.registry not in (None, env.location)]
    channels = {skill.name: Channel(env.location, env.location) for skill in skills}
    for skill, channel in zip(abroad, attempt_all(lambda skill: channel_of(env, skill), abroad), strict=True):
        if isinstance(channel, ClawhubError):
            raise channel
        channels[skill.name] = channel
    return channels


def find_offer(
    env: Environment, channel: Channel, ref: SkillRef, selector: Selector, policy: Policy = ANY
) -> Offer:
    if env.offline:
        return _cached_offer(env, channel.recorded, ref, selector, policy.min_age)
    from clawhub.ops.installing.select import choose

    registry = env.registry_at(channel.serving)
    try:
        choice = choose(registry, ref, selector, min_age=policy.min_age)
    except HostedOnGitHubError:
        if selector.constraint or selector.version:
            raise
        from clawhub.ops.installing.sources import source_offer

        return source_offer(env, GitHubBacked(), ref, channel.recorded, policy)
    release = choice.release
    # A clean scan of this very version outweighs a flag on the skill, and saves a third of all requests.
    if release.verdict in ("pending", "unscanned") and (flag := registry.flag(release.ref)):
        release = replace(release, verdict=flag)
    return _offer(env, registry, channel.recorded, release, choice.head)


def locked_offer(
    env: Environment, skill: Skill, channel: Channel | None = None, *, ask: bool = False
) -> Offer:
    """The very bytes that the lock names. With `ask`, even a cached copy gets a fresh verdict."""
    entry = skill.entry
    assert entry.version
    digest = entry.digest if env.offline or entry.source or not ask else None
    if digest and (cached := env.cache.get(entry.ref.slug, entry.version, digest)):
        return offer_in_hand(*cached, skill.registry, entry.source)
    if entry.source:
        from clawhub.ops.installing.sources import source_offer

        offer = source_offer(env, entry.source, skill.ref, skill.registry, version=entry.version)
    elif env.offline:
        offer = _cached_offer(env, skill.registry or env.location, skill.ref, Selector(entry.version))
    else:
        channel = channel or channel_of(env, skill)
        registry = env.registry_at(channel.serving)
        offer = _offer(env, registry, channel.recorded, _locked_release(registry, skill))
    if entry.digest not in (None, offer.release.digest):
        again = entry.foreign_source or f"{skill.ref}@{entry.version}"
        raise IntegrityError(
            f"{entry.source or offer.registry} now has other files for {entry.version} than the lock "
            f"(digest {offer.release.digest[:12]}, locked {str(entry.digest)[:12]})",
            hint=f"if you trust the change, run `clawhub install {again} --force`",
        )
    return offer


def _locked_release(registry: "Registry", skill: Skill) -> Release:
    """OpenClaw records no owner for a bare slug. Among several, the main file tells whose it is."""
    try:
        return registry.release(skill.ref, version=skill.entry.version)
    except AmbiguousError as error:
        refs = (SkillRef(skill.ref.slug, owner) for owner in error.owners)
        found = (attempt(registry.release, ref, version=skill.entry.version) for ref in refs)
        matches = [
            release
            for release in found
            if isinstance(release, Release) and skill.entry.skill_file_hash in release.hashes.values()
        ]
        if len(matches) != 1:
            error.hint = f"no owner is on record; uninstall it, then install it as @OWNER/{skill.ref.slug}"
            raise
        return matches[0]


def _offer(
    env: Environment, registry: "Registry", recorded: str, release: Release, head: str | None = None
) -> Offer:
    if (verdict := env.cache.weigh(release.digest, registry.location, release.verdict)) != release.verdict:
        env.reporter.warn(f"another registry has found the files of {release} malicious")
        release = replace(release, verdict=verdict)

    def fetch() -> Files:
        if cached := env.cache.get(release.ref.slug, release.version, release.digest):
            return cached[1]
        files = registry.download(release)
        env.cache.put(release, recorded, files)
        return files

    return Offer(release, fetch, recorded, head=head)


def _cached_offer(
    env: Environment, registry: str, ref: SkillRef, selector: Selector, min_age: int = 0
) -> Offer:
    """The highest fitting version in the cache, which knows nothing of tags."""
    from clawhub.ops.installing.select import is_old_enough
    from clawhub.skill.version import version_key

    wanted = selector if selector.version or selector.range else Selector(range=">=0")
    releases = [] if selector.tag not in (None, "latest") else env.cache.releases(registry, ref)
    if len(owners := sorted({release.ref.owner or "" for release in releases})) > 1:
        raise AmbiguousError(ref.slug, owners)
    for release in sorted(releases, key=lambda release: version_key(release.version), reverse=True):
        fits = wanted.allows(release.version) and (
            selector.version or is_old_enough(release.created_at, min_age)
        )
        if fits and (cached := env.cache.get(ref.slug, release.version, release.digest)):
            verdict = alarm.verdict if (alarm := env.cache.alarm(release.digest)) else release.verdict
            return offer_in_hand(replace(release, verdict=verdict), cached[1], registry)
    what = f"{ref} {selector}".strip()
    raise NotFoundError(f"{what} is not in the cache", hint="run it once without --offline")
