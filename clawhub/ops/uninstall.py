"""Removing skills. A folder is moved whole to a backup, never deleted."""

import os
from collections.abc import Iterable

from clawhub.errors import ClawhubError, NotFoundError
from clawhub.ops.arguments import several
from clawhub.ops.environment import Environment
from clawhub.ops.installing.dependencies import needs_of
from clawhub.ops.report import Outcome, Report, commit
from clawhub.workspace.edits import Baseline, find_edits
from clawhub.workspace.journal import WHOLE
from clawhub.workspace.reconcile import Patch
from clawhub.workspace.transaction import Transaction
from clawhub.workspace.workspace import Skill, Workspace


def uninstall(env: Environment, skills: Iterable[str], *, dry_run: bool = False) -> Report:
    """The notes of each outcome say what the user may want to know first: pins, and skills that need it."""
    workspace, names = env.workspace, several(skills)
    workspace.refresh()
    with Transaction(workspace, "uninstall", dry_run=dry_run) as txn:
        if _look_up(workspace, names)[0]:
            txn.begin()
        going, outcomes = _look_up(workspace, names)
        needed = [(s.name, needs_of(s.folder)) for s in workspace.skills() if going and s.name not in going]
        steps = []
        for skill in going.values():
            dependents = [
                name for name, needs in needed if any(need.ref.slug == skill.ref.slug for need in needs)
            ]
            steps.append((_describe(skill, dependents), txn.stage(skill.entry, None, Patch(remove=[WHOLE]))))
        return Report(workspace.skills_dir, commit(txn, steps) + outcomes, dry_run)


def _look_up(workspace: Workspace, names: list[str]) -> tuple[dict[str, Skill], list[Outcome]]:
    going, others = {}, []
    for name in names:
        try:
            skill = workspace.find(name)
            going[skill.name] = skill
        except NotFoundError:
            if os.path.lexists(folder := workspace.skills_dir / name):
                error = ClawhubError(f"{folder} is not in the lock", hint="we remove only what was installed")
                others.append(Outcome.failure(name, error))
            else:
                others.append(Outcome(name, "skipped", notes=[f"not installed in {workspace.skills_dir}"]))
        except ClawhubError as error:
            others.append(Outcome.failure(name, error))
    return going, others


def _describe(skill: Skill, dependents: list[str]) -> Outcome:
    outcome = Outcome(skill.name, "uninstalled", previous=skill.entry.version, folder=skill.folder)
    if skill.entry.pinned:
        outcome.notes.append(
            f"it is pinned{f' ({skill.entry.pin_reason})' if skill.entry.pin_reason else ''}"
        )
    if dependents:
        outcome.notes.append(f"it is needed by {', '.join(dependents)}")
    if not os.path.lexists(skill.folder):
        outcome.notes.append(f"there is no folder at {skill.folder}, so only its lock entry goes")
    elif skill.folder.is_symlink():
        outcome.notes.append("its folder is a link, and only the link goes")
    elif skill.origin and skill.origin.files is not None:
        edits = find_edits(skill.folder, Baseline.of(skill.origin))
        outcome.saved = edits.modified + edits.added
    return outcome
