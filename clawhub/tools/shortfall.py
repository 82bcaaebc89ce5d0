"""What still stands between an installed skill and a working one."""

import shlex
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from clawhub.openclaw.config import OpenClaw
from clawhub.openclaw.gating import Facts, entry_path, judge
from clawhub.openclaw.host import PLATFORM
from clawhub.openclaw.names import is_dangerous
from clawhub.openclaw.settings import read_settings
from clawhub.openclaw.verdict import SkillStatus
from clawhub.tools.machine import Machine
from clawhub.tools.managers import Settings
from clawhub.tools.needs import Needs
from clawhub.tools.plan import make_plan, runs_here


class Shortfall(Struct, frozen=True, rename="camel"):
    skill: str
    programs: tuple[str, ...]
    any_programs: tuple[str, ...]
    """Any one of these is enough."""
    specs: tuple[str, ...]
    """Other work that waits: a spec that names no program, or a download that the skill has replaced."""
    has_specs: bool
    """Whether the skill says how to get any of these."""
    variables: dict[str, str]
    """For each variable, the command that sets it."""


def shortfalls(skills: Iterable[Needs], openclaw: OpenClaw, agent: str) -> Iterator[Shortfall]:
    machine, settings = Machine(openclaw), read_settings(openclaw, agent)
    facts = Facts(settings, openclaw.config, openclaw.variables, (PLATFORM,), has_program=lambda name: True)
    for needs in skills:
        steps = [step for step in make_plan([needs], machine, Settings(), None).steps if not step.present]
        programs = (program for step in steps if not step.any_of for program in step.missing(machine))
        lacking = Shortfall(
            skill=needs.skill,
            programs=tuple(dict.fromkeys(programs)),
            any_programs=next((step.programs for step in steps if step.any_of and not step.outdated), ()),
            specs=tuple(step.usable[0].title for step in steps if step.usable and not step.missing(machine)),
            has_specs=any(step.ways for step in steps),
            variables={name: _command_to_set(name, needs) for name in _unset_variables(needs, facts)},
        )
        if lacking.programs or lacking.any_programs or lacking.specs or lacking.variables:
            yield lacking


def _unset_variables(needs: Needs, facts: Facts) -> tuple[str, ...]:
    """By OpenClaw's own test, applied to what the author meant even where OpenClaw would miss it."""
    manifest = replace(needs.manifest, metadata=replace(needs.metadata, always=False))
    listing = judge(SkillStatus(needs.skill, "", "", manifest=manifest, key=needs.key), facts).listing
    return listing.missing.env if listing and runs_here(needs.metadata.os) else ()


def _command_to_set(name: str, needs: Needs) -> str:
    if is_dangerous(name):
        return f"export {shlex.quote(name)}=VALUE"  # OpenClaw never passes it on from its config.
    setting = "apiKey" if name == needs.metadata.primary_env else f"env.{name}"
    return shlex.join(["openclaw", "config", "set", f"{entry_path(needs.key)}.{setting}", "VALUE"])
