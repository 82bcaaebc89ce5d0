"""What `publish` and `sync` share: their options, their plan, and carrying that plan out."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from clawhub.errors import ClawhubError, RegistryError, UsageError, attempt
from clawhub.ops.environment import Environment
from clawhub.ops.publishing.provenance import Provenance
from clawhub.parallel import MAX_IN_FLIGHT, attempt_all
from clawhub.registry.base import Json, Publication, Published
from clawhub.skill import rules
from clawhub.skill.files import Files
from clawhub.skill.ref import SkillRef

if TYPE_CHECKING:
    from clawhub.audit.lint import Issue

Bump = Literal["patch", "minor", "major"]
Status = Literal["planned", "synced", "skipped", "failed", "published", "pending", "submitted"]

_GITHUB_REPO = re.compile(
    r"(?i)(?:(?:git\+)?(?:https?|ssh|git)://(?:[^/@]+@)?(?:www\.)?github\.com/|git@github\.com:|github\.com/)?"
    r"([\w-]+/[\w.-]+?)(?:\.git)?(?:/.*)?"
)


class GitHubSource(Struct, frozen=True):
    """The commit that a version is published from, which the registry shows beside it."""

    repo: str
    commit: str
    ref: str | None = None

    def fields(self, path: str) -> Json:
        if not (match := _GITHUB_REPO.fullmatch(self.repo.strip())):
            raise UsageError("--source-repo is not a GitHub repository", hint="write it as OWNER/REPO")
        return {
            "kind": "github",
            "url": f"https://github.com/{match[1]}",
            "repo": match[1],
            "ref": self.ref or self.commit,
            "commit": self.commit,
            "path": re.sub(r"^(\./+)+|/+$", "", path.strip().replace("\\", "/")) or ".",
        }


class PublishOptions(Struct, frozen=True, kw_only=True):
    owner: str | None = None
    """By default, whoever is logged in."""
    bump: Bump = "patch"
    changelog: str = ""
    tags: tuple[str, ...] = ("latest",)
    source: GitHubSource | None = None
    allow_secrets: tuple[str, ...] = ()
    """The IDs of findings that are false alarms."""
    concurrency: int = MAX_IN_FLIGHT

    def check(self) -> None:
        for problem in filter(None, map(rules.tag_problem, self.tags)):
            raise UsageError(problem)
        if self.source:
            self.source.fields(".")


class PublishStep(Struct, frozen=True, kw_only=True):
    """One folder, and what is to become or has become of it."""

    folder: Path
    slug: str
    display_name: str
    status: Status = "planned"
    version: str | None = None
    latest: str | None = None
    fingerprint: str = ""
    files: Files = {}
    """The very bytes that were checked are the ones sent."""
    left_out: dict[str, str] = {}
    extra: Json = {}
    issues: "tuple[Issue, ...]" = ()
    doubts: tuple[str, ...] = ()
    """Reasons to publish it only after a yes."""
    installed: Provenance | None = None
    skip_code: str | None = None
    cause: ClawhubError | None = None
    """Why it is skipped, or has failed."""
    receipt: Published | None = None

    def skipped(self, code: str, message: str, hint: str | None = None) -> "PublishStep":
        return replace(self, status="skipped", skip_code=code, cause=ClawhubError(message, hint=hint))

    def failed(self, cause: ClawhubError) -> "PublishStep":
        return replace(self, status="failed", cause=cause)


class PublishPlan(Struct, frozen=True):
    registry: str
    owner: str | None
    """None only in a dry run with no login."""
    options: PublishOptions
    steps: list[PublishStep]
    roots: Sequence[Path] = ()

    def having(self, *statuses: Status) -> list[PublishStep]:
        return [step for step in self.steps if step.status in statuses]

    @property
    def ok(self) -> bool:
        return not self.having("failed")


def for_planned(
    env: Environment,
    steps: list[PublishStep],
    action: Callable[[PublishStep], PublishStep],
    workers: int,
    label: str,
) -> list[PublishStep]:
    """Advance each step that is still planned, side by side. An error fails that step alone."""
    planned = [step for step in steps if step.status == "planned"]
    results = attempt_all(action, planned, workers=workers, reporter=env.reporter, label=label)
    advanced = {
        step.folder: step.failed(result) if isinstance(result, ClawhubError) else result
        for step, result in zip(planned, results, strict=True)
    }
    return [advanced.get(step.folder, step) for step in steps]


def apply_publish(env: Environment, plan: PublishPlan, *, yes: bool = False) -> PublishPlan:
    """Publish what is planned, and return the plan with each step's outcome.

    A step with doubts needs `yes`, or a yes from the environment's reporter.
    """
    steps = [step if yes else _with_consent(env, step) for step in plan.steps]
    steps = for_planned(
        env, steps, lambda step: _send(env, plan, step), plan.options.concurrency, "Publishing"
    )
    for step in steps:
        # A pending version may yet be blocked, and until then its files are still the user's edits.
        if step.status == "published" and (error := attempt(_update_records, env, plan, step)):
            env.reporter.warn(
                f"{step.slug} is published, but its records still name the old version: {error}"
            )
    return replace(plan, steps=steps)


def _with_consent(env: Environment, step: PublishStep) -> PublishStep:
    doubts = "; ".join(step.doubts)
    if step.status != "planned" or not doubts or env.reporter.confirm(f"{step.slug}: {doubts}. Publish it?"):
        return step
    return step.failed(ClawhubError(f"not published without a yes: {doubts}", hint="pass --yes to agree"))


def _send(env: Environment, plan: PublishPlan, step: PublishStep) -> PublishStep:
    assert step.version
    extra = dict(step.extra)
    if "source" in extra:
        extra["source"] = {**extra["source"], "importedAt": time.time_ns() // 1_000_000}
    publication = Publication(
        ref=SkillRef(step.slug, plan.owner),
        version=step.version,
        files=step.files,
        display_name=step.display_name,
        changelog=plan.options.changelog,
        tags=plan.options.tags,
        extra=extra,
    )
    try:
        receipt = env.registry_at(plan.registry).publish(publication)
    except RegistryError as error:
        if "already exists" in error.message:
            error.hint = "a number is never reused; name a higher one in --version or the front matter"
        raise
    return replace(step, status=receipt.status, receipt=receipt)


def _update_records(env: Environment, plan: PublishPlan, step: PublishStep) -> None:
    if not (step.installed and step.version and (workspace := step.installed.workspace)):
        return
    from clawhub.ops.installing.records import record_published

    there = Environment(
        workdir=workspace.workdir,
        skills_dir=workspace.skills_dir,
        registry=plan.registry,
        reporter=env.reporter,
        environ=env.environ,
        cwd=env.cwd,
    )
    record_published(there, step.folder, SkillRef(step.slug, plan.owner), step.version, step.files)
