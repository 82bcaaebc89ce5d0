"""Holding skills at their versions."""

from collections.abc import Iterable

from clawhub.errors import ClawhubError, attempt
from clawhub.ops.arguments import several
from clawhub.ops.environment import Environment
from clawhub.ops.report import Outcome, Report, commit
from clawhub.workspace.transaction import Transaction


def pin(
    env: Environment, skills: Iterable[str], *, reason: str | None = None, dry_run: bool = False
) -> Report:
    """Keep `update` and `install` from moving these skills. With no `reason`, an earlier one stays."""
    return _set_pins(env, several(skills), True, reason, dry_run)


def unpin(env: Environment, skills: Iterable[str], *, dry_run: bool = False) -> Report:
    return _set_pins(env, several(skills), False, None, dry_run)


def _set_pins(env: Environment, names: list[str], pinned: bool, reason: str | None, dry_run: bool) -> Report:
    workspace = env.workspace
    workspace.refresh()
    with Transaction(workspace, "pin" if pinned else "unpin", dry_run=dry_run) as txn:
        if workspace.skills():
            txn.begin()
        steps, failed = [], []
        for name in names:
            skill = attempt(workspace.find, name)
            if isinstance(skill, ClawhubError):
                failed.append(Outcome.failure(name, skill))
                continue
            entry = skill.entry.with_pin(pinned, reason or skill.entry.pin_reason)
            outcome = Outcome(
                skill.name, "pinned" if pinned else "unpinned", entry.version, folder=skill.folder
            )
            steps.append((outcome, txn.stage(skill.entry, entry)))
        return Report(workspace.skills_dir, commit(txn, steps) + failed, dry_run)
