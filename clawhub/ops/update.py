"""Moving installed skills to newer versions, and listing which could move."""

from collections.abc import Iterable
from functools import partial

from msgspec import Struct

from clawhub.errors import AmbiguousError, ClawhubError, TooYoungError, UsageError
from clawhub.ops.environment import Environment
from clawhub.ops.install import decide_installed, keep, pinned_error
from clawhub.ops.installing.batch import Batch, Decide
from clawhub.ops.installing.offers import (
    Channel,
    Offer,
    Policy,
    channel_of,
    channels_of,
    find_offer,
    locked_offer,
)
from clawhub.ops.installing.requests import label, parse_requests
from clawhub.ops.installing.target import Options, Target, minimum_age
from clawhub.ops.installing.trust import malicious, request_verdicts
from clawhub.ops.report import Outcome, Report
from clawhub.parallel import attempt_all
from clawhub.skill.ref import Requirement, Selector
from clawhub.skill.source import Request
from clawhub.workspace.backups import Backups
from clawhub.workspace.workspace import Skill


class Outdated(Struct, frozen=True):
    name: str
    version: str | None
    wanted: str | None
    """What `update` would take, pins aside."""
    latest: str | None
    constraint: str | None = None
    pinned: bool = False
    error: ClawhubError | None = None


def update(
    env: Environment,
    skills: Iterable[str] | None = None,
    *,
    version: str | None = None,
    force: bool = False,
    allow_suspicious: bool = False,
    unverified: bool = False,
    deps: bool = True,
    min_age: str | None = None,
    dry_run: bool = False,
) -> Report:
    """Update `skills`, or with None all that are not pinned. Edits are merged; a conflict changes nothing."""
    requests = parse_requests(skills or (), version)
    options = Options(
        force=force,
        allow_suspicious=allow_suspicious,
        deps=deps,
        policy=Policy(minimum_age(env, min_age), unverified),
        dry_run=dry_run,
    )
    _require_network(env)
    env.workspace.refresh()
    named, missing = _look_up(env, requests)
    installed = env.workspace.skills() if skills is None else [skill for skill, _ in named]
    channels = channels_of(env, installed)
    verdicts = request_verdicts(env, installed, channels, on_disk=True)
    jobs: dict[str, Decide]
    if skills is None:
        passed_over = Backups(env.workspace.local).rolled_back()
        jobs = {
            s.name: partial(
                _decide_unnamed, env, s.name, channels[s.name], passed_over.get(s.name, []), options
            )
            for s in installed
        }
    else:
        jobs = {s.name: partial(_decide_named, env, s.name, selector, options) for s, selector in named}
    with Batch(env, "update", options) as batch:
        batch.plan(jobs.items(), label="Updating")
        for skill, outcome in zip(installed, batch.outcomes, strict=False):
            _heed(env, skill, outcome, verdicts.result().get(skill.name))
        batch.outcomes += missing
        return batch.commit()


def outdated(env: Environment, *, min_age: str | None = None) -> list[Outdated]:
    """The skills that have another version to go to, or that could not be checked."""
    _require_network(env)
    env.workspace.refresh()
    policy, skills = Policy(minimum_age(env, min_age)), env.workspace.skills()
    channels = channels_of(env, skills)
    verdicts = request_verdicts(env, skills, channels, on_disk=True)

    def check(skill: Skill) -> tuple[str | None, str | None]:
        try:
            offer = _newest_offer(env, skill, channels[skill.name], policy)
        except TooYoungError:
            return skill.entry.version, None
        moves = _is_a_move(skill, offer)
        return offer.release.version if moves else skill.entry.version, offer.head or offer.release.version

    rows = []
    for skill, found in zip(
        skills, attempt_all(check, skills, reporter=env.reporter, label="Checking"), strict=True
    ):
        entry, outcome = skill.entry, Outcome(skill.name, "unchanged")
        wanted, latest = (None, None) if isinstance(found, ClawhubError) else found
        outcome.error = found if isinstance(found, ClawhubError) else None
        _heed(env, skill, outcome, verdicts.result().get(skill.name))
        if outcome.error or wanted != entry.version or (latest and _is_above(latest, entry.version)):
            rows.append(
                Outdated(
                    skill.name, entry.version, wanted, latest, entry.constraint, entry.pinned, outcome.error
                )
            )
    return rows


def _newest_offer(env: Environment, skill: Skill, channel: Channel, policy: Policy) -> Offer:
    """The newest release within the skill's constraint, from where it came."""
    if source := skill.entry.foreign_source:
        from clawhub.ops.installing.sources import source_offer

        return source_offer(env, source, skill.ref, skill.registry, policy)
    try:
        return find_offer(env, channel, skill.ref, skill.entry.selector, policy)
    except AmbiguousError:
        if skill.entry.version is None:
            raise
        ref = locked_offer(env, skill, channel).release.ref
        return find_offer(env, channel, ref, skill.entry.selector, policy)


def _require_network(env: Environment) -> None:
    if env.offline:
        raise UsageError("only the registry knows what is new", hint="run it without --offline")


def _look_up(env: Environment, requests: list[Request]) -> tuple[list[tuple[Skill, Selector]], list[Outcome]]:
    named: dict[str, tuple[Skill, Selector]] = {}
    missing = []
    for request in requests:
        name, selector = (
            (str(request.ref), request.selector)
            if isinstance(request, Requirement)
            else (label(request), Selector())
        )
        try:
            skill = env.workspace.find(name)
            named[skill.name] = skill, selector
        except ClawhubError as error:
            missing.append(Outcome.failure(name, error))
    return list(named.values()), missing


def _decide_unnamed(
    env: Environment, name: str, channel: Channel, passed_over: list[str], options: Options
) -> Target | Outcome:
    skill = env.workspace.find(name)
    if skill.entry.pinned:
        return _skipped(skill, pinned_error(skill).message)
    decision = _decide(env, skill, channel, options)
    if isinstance(decision, Target) and decision.offer and not decision.is_locked:
        version = decision.offer.release.version
        if version in passed_over:
            return _skipped(skill, f"you rolled back {version}; `clawhub update {name}` takes it again")
    return decision


def _decide_named(env: Environment, name: str, selector: Selector, options: Options) -> Target | Outcome:
    skill = env.workspace.find(name)
    if skill.entry.pinned:
        raise pinned_error(skill)
    if not selector:
        return _decide(env, skill, channel_of(env, skill), options, reset=options.force)
    if skill.entry.source:
        raise UsageError(f"it comes from {skill.entry.source}, which has no versions to choose from")
    return decide_installed(env, skill, Requirement(skill.ref, selector), options, afresh=True)


def _decide(
    env: Environment, skill: Skill, channel: Channel, options: Options, *, reset: bool = False
) -> Target | Outcome:
    """With `reset`, edits give way even if there is nothing newer."""
    try:
        offer = _newest_offer(env, skill, channel, options.policy)
    except TooYoungError as error:
        return _skipped(skill, error.message)
    if _is_a_move(skill, offer):
        return Target(skill, offer, skill.entry.constraint)
    stay = keep(env, skill, skill.entry.constraint, force=reset)
    if isinstance(stay, Outcome) and offer.head and _is_above(offer.head, skill.entry.version):
        bound = skill.entry.constraint
        held_by = (
            f"is outside {bound}"
            if not skill.entry.selector.allows(offer.head)
            else "is below the minimum age"
        )
        stay.notes.append(f"{offer.head} {held_by}")
    return stay


def _is_a_move(skill: Skill, offer: Offer) -> bool:
    entry, release = skill.entry, offer.release
    if release.version == entry.version:
        # A skill that was merged into another gets other files under the same number.
        return release.ref.slug != skill.ref.slug and entry.digest not in (None, release.digest)
    if entry.version is None or entry.source or offer.source or not entry.selector.allows(entry.version):
        return True
    # Going down means that the publisher took a release back. One that the user picked by hand stays.
    return _is_above(release.version, entry.version) or (entry.was_latest and release.version == offer.head)


def _is_above(version: str, other: str | None) -> bool:
    if other is None or version == other:
        return False
    from clawhub.skill.version import version_key

    return version_key(version) > version_key(other)


def _skipped(skill: Skill, why: str) -> Outcome:
    return Outcome(skill.name, "skipped", skill.entry.version, folder=skill.folder, notes=[why])


def _heed(env: Environment, skill: Skill, outcome: Outcome, verdict: str | ClawhubError | None) -> None:
    """A skill is never called up to date while its verdict is bad or unknown."""
    stays = outcome.action in ("unchanged", "skipped")
    version = str(skill.version_on_disk)
    if verdict == "malicious":
        outcome.error = malicious(env, skill.ref, version, installed=True)
        if outcome.action == "updated":
            outcome.error.hint = "it is replaced now; change any secret that it could read"
    elif isinstance(verdict, ClawhubError) and stays:
        outcome.error = outcome.error or verdict
    elif verdict == "suspicious" and stays:
        outcome.notes.append(f"the registry calls {version} suspicious")
    if outcome.error and stays:
        outcome.action = "failed"
