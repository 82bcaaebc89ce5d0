"""What becomes of each `SKILL.md` that OpenClaw comes across."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from clawhub.skill.metadata import Manifest

State = Literal["ready", "missing", "disabled", "shadowed", "skipped", "over-limit"]


class Reason(Struct, frozen=True):
    cause: str
    fix: str | None = None
    line: int | None = None
    """In the skill's `SKILL.md`."""


class Requirements(Struct, frozen=True, rename="camel"):
    bins: tuple[str, ...] = ()
    any_bins: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    config: tuple[str, ...] = ()
    os: tuple[str, ...] = ()


class Listing(Struct, frozen=True, rename="camel", omit_defaults=True, kw_only=True):
    """A skill as `openclaw skills list --json` gives it."""

    name: str
    description: str
    emoji: str | None = None
    eligible: bool
    disabled: bool
    blocked_by_allowlist: bool
    blocked_by_agent_filter: bool
    model_visible: bool
    user_invocable: bool
    command_visible: bool
    source: str
    bundled: bool
    primary_env: str | None = None
    homepage: str | None = None
    missing: Requirements


class SkillStatus(Struct, frozen=True):
    """Each stage (discovery, gating, the prompt's limits) may take a skill's `state` away from ready."""

    name: str
    source: str
    """The kind of folder that it is in, such as `openclaw-workspace`."""
    location: str
    """The path of its `SKILL.md`, or a `node://` address."""
    state: State = "ready"
    reasons: tuple[Reason, ...] = ()
    warnings: tuple[Reason, ...] = ()
    manifest: Manifest | None = None
    key: str = ""
    """Its key under `skills.entries`."""
    listing: Listing | None = None
    """Present for exactly the skills that OpenClaw's own report lists."""
    shadowed_by: str | None = None
    published_at: str | None = None
    """For a plugin's skill, the link through which the agent reads it."""
    node: str | None = None
    """The id of the node that hosts it."""

    @property
    def folder(self) -> Path:
        return Path(self.location).parent

    @property
    def is_bundled(self) -> bool:
        return self.source in ("openclaw-bundled", "openclaw-custodian")
