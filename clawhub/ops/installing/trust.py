"""Deciding whether a release may be installed: the registry's verdict, our own findings, the user's word."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

from clawhub.audit.scan import Finding
from clawhub.errors import BlockedError, ClawhubError, RegistryError, attempt
from clawhub.ops.environment import Environment
from clawhub.ops.installing.offers import Channel
from clawhub.parallel import attempt_all, in_background
from clawhub.skill.ref import SkillRef
from clawhub.skill.release import Verdict
from clawhub.skill.source import GitHubBacked, SkillsSh
from clawhub.urls import is_url
from clawhub.workspace.origin import content_id
from clawhub.workspace.workspace import Skill


def malicious(env: Environment, ref: SkillRef, version: str, *, installed: bool = False) -> BlockedError:
    """The error for a malicious version, which also leaves the cache."""
    env.cache.evict(ref, version)
    if installed:
        hint = f"`clawhub uninstall {ref.slug}` removes it; change any secret that it could read"
        return BlockedError(f"{version} was installed here, and has been found malicious", hint=hint)
    return BlockedError(f"the registry has found {version} malicious", hint="nothing will install it")


def concerns(verdict: Verdict, findings: Sequence[Finding]) -> list[str]:
    """What the user must accept before a release is installed."""
    flagged = ["the registry calls it suspicious"] if verdict == "suspicious" else []
    return flagged + [f"{f.path}:{f.line}: {f.reason}" for f in findings if f.severity == "high"]


def refusal(env: Environment, name: str, version: str, worries: Sequence[str]) -> BlockedError | None:
    """Ask about this one release. `--yes` and `--force` have no say."""
    shown = "; ".join(worries[:3]) + (f"; and {len(worries) - 3} more" if len(worries) > 3 else "")
    if env.reporter.confirm(f"{name} {version} is suspicious ({shown}). Install it anyway?"):
        return None
    hint = "read it first, with `clawhub inspect`; --allow-suspicious accepts the risk"
    return BlockedError(f"{version} is suspicious: {shown}", hint=hint)


def request_verdicts(
    env: Environment, skills: Sequence[Skill], channels: Mapping[str, Channel], *, on_disk: bool
) -> Future[dict[str, Verdict | ClawhubError]]:
    """Start one batch for each registry, on the versions `on_disk` or else the locked ones. Keyed by name."""
    batches: dict[str, dict[Skill, str]] = defaultdict(dict)
    for skill in skills:
        if not skill.entry.source and (version := skill.version_on_disk if on_disk else skill.entry.version):
            batches[channels[skill.name].serving][skill] = version
    hosted = [skill for skill in skills if isinstance(skill.entry.source, GitHubBacked | SkillsSh)]
    for location in batches:
        attempt(env.registry_at, location)  # Loaded here, where no other thread competes with it.

    def weigh(skill: Skill, verdict: Verdict) -> Verdict:
        content = content_id(skill.entry, skill.origin if on_disk else None)
        return env.cache.weigh(content, channels[skill.name].serving, verdict)

    def collect() -> dict[str, Verdict | ClawhubError]:
        answers = attempt_all(lambda skill: weigh(skill, _ask_about_hosted(env, skill)), hosted)
        found = {skill.name: answer for skill, answer in zip(hosted, answers, strict=True)}
        for location, batch in batches.items():
            answer = attempt(_ask, env, location, [(skill.ref, version) for skill, version in batch.items()])
            for index, skill in enumerate(batch):
                found[skill.name] = (
                    answer if isinstance(answer, ClawhubError) else weigh(skill, answer[index])
                )
        return found

    return in_background(collect)


def _ask_about_hosted(env: Environment, skill: Skill) -> Verdict:
    from clawhub.ops.installing.sources import hosted_verdict

    return hosted_verdict(env, skill)


def _ask(env: Environment, location: str, versions: list[tuple[SkillRef, str]]) -> list[Verdict]:
    try:
        return env.registry_at(location).verdicts(versions)
    except RegistryError as error:
        if error.status not in (405, 501) and not (error.status == 404 and is_url(location)):
            raise
        env.reporter.warn(f"{location} gives no scan verdicts, so none were checked")
        return ["unscanned"] * len(versions)
