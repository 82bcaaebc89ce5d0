"""From a chosen release to a staged change: fetch it, fit it to the folder, and audit what is new."""

import os
from pathlib import Path

from msgspec import Struct

from clawhub.audit.names import check_name
from clawhub.audit.scan import new_findings
from clawhub.errors import ClawhubError, ConflictError, IntegrityError
from clawhub.ops.environment import Environment
from clawhub.ops.installing import trust
from clawhub.ops.installing.baseline import baseline_of, generated_hashes
from clawhub.ops.installing.dependencies import needs
from clawhub.ops.installing.records import new_entry
from clawhub.ops.installing.target import Target
from clawhub.ops.report import Action, Outcome
from clawhub.skill.digest import hash_files
from clawhub.skill.files import SKILL_FILE, Files, as_installed
from clawhub.skill.ref import SkillRef
from clawhub.skill.source import SkillsSh
from clawhub.workspace.edits import Baseline
from clawhub.workspace.journal import Step
from clawhub.workspace.lock import Entry
from clawhub.workspace.origin import ORIGIN_FILE, entry_for, render_origin
from clawhub.workspace.reconcile import File, Patch, reconcile
from clawhub.workspace.transaction import Transaction
from clawhub.workspace.workspace import Skill, holds_skill


class Change(Struct):
    """A target, staged. Nothing in the workspace has changed yet."""

    outcome: Outcome
    entry: Entry
    step: Step
    concerns: list[str] = []
    needs: tuple[SkillRef, ...] = ()

    @property
    def identity(self) -> tuple[object, ...]:
        return self.entry.ref, self.entry.version, self.entry.digest


def prepare(env: Environment, txn: Transaction, target: Target, *, force: bool) -> Change:
    skill, offer = target.skill, target.offer
    before = skill.entry if skill else None
    if offer is None:
        assert skill and before
        outcome = Outcome(skill.name, "unchanged", before.version, folder=skill.folder, notes=[*target.notes])
        after = before.changed(constraint=target.constraint)
        return Change(outcome, after, txn.stage(before, after))

    release = offer.release
    if release.verdict == "malicious":
        raise trust.malicious(env, release.ref, release.version)
    files = as_installed(offer.fetch())
    if SKILL_FILE not in files:
        raise IntegrityError(f"{release} has no {SKILL_FILE}", hint="it is not a skill; tell its publisher")
    hashes = hash_files(files)
    if before and target.is_locked:
        after = before.changed(constraint=target.constraint)
    else:
        after = new_entry(env, target.key, before, offer, hashes, target.constraint)
    wanted = {path: File(content) for path, content in files.items()}
    wanted[ORIGIN_FILE] = File(render_origin(after, offer.registry, files, hashes))

    folder = skill.folder if skill else env.workspace.skills_dir / after.folder_name
    outcome = Outcome(after.key, _action(target), release.version, notes=[*target.notes, *_notes(target)])
    outcome.folder = env.workspace.skills_dir / after.folder_name
    outcome.previous = (skill.origin.version if skill.origin else skill.entry.version) if skill else None
    if outcome.folder != folder and (env.workspace.lock.get(after.key) or os.path.lexists(outcome.folder)):
        hint = f"keep one: `clawhub uninstall {folder.name}`"
        raise ClawhubError(f"it was renamed to {after.key}, which is here already", hint=hint)

    patch = _fit(env, target, folder, wanted, force)
    if patch is None:
        outcome.saved = [folder.name] if os.path.lexists(folder) else []
    else:
        outcome.merged, outcome.kept, outcome.saved = patch.merged, patch.kept, patch.saved
        if target.is_locked and not (patch.write or patch.remove):
            outcome.action = "unchanged"
    concerns = []
    if not target.is_accepted:
        outcome.findings = new_findings(*_before_and_after(folder, files, patch))
        outcome.findings += [] if skill else check_name(after.ref.slug)
        concerns = trust.concerns(release.verdict, outcome.findings)
    step = txn.stage(before, after, wanted if patch is None else patch)
    return Change(outcome, after, step, concerns, needs(files[SKILL_FILE]))


def _action(target: Target) -> Action:
    if target.skill is None:
        return "installed"
    origin = target.skill.origin
    is_moved = origin is not None and origin.version != target.skill.entry.version
    return "restored" if target.is_locked and not is_moved else "updated"


def _notes(target: Target) -> list[str]:
    assert target.offer
    notes = []
    if target.skill and target.skill.name != target.key:
        notes.append(f"renamed from {target.skill.name}")
    if target.offer.release.verdict == "pending" and not target.is_locked:
        notes.append("the registry has not finished scanning this version")
    if isinstance(target.offer.source, SkillsSh) and not target.is_locked:
        notes.append("the registry has not scanned this skill")
    return notes


def _fit(
    env: Environment, target: Target, folder: Path, wanted: dict[str, File], force: bool
) -> Patch | None:
    """The patch for what is in `folder`, or None to put a whole new folder there."""
    if not os.path.lexists(folder):
        return None
    if folder.is_symlink() or not folder.is_dir():
        if force:
            return None
        kind = "a link, and we never write through one" if folder.is_symlink() else "not a folder"
        raise ConflictError(f"{folder} is {kind}", [folder.name], hint="--force moves it to a backup")
    try:
        return reconcile(folder, _baseline(env, target, folder), wanted, force=force)
    except ConflictError as error:
        compare = f"`clawhub diff {folder.name}` shows your edits; " if target.skill else ""
        error.hint = f"{compare}--force takes the release and backs up your files"
        raise


def _baseline(env: Environment, target: Target, folder: Path) -> Baseline:
    skill = target.skill
    if skill is None and (dropped := entry_for(folder.name, folder)):
        _refuse_other_owner(dropped, target)
        skill = Skill(env.workspace, dropped)
    if skill is None or (skill.origin is None and target.is_locked):
        return Baseline(generated_hashes(folder))  # Adopted if it equals the release.
    baseline = baseline_of(env, skill)
    if holds_skill(folder):
        return baseline
    # Without its main file the folder was gutted, not edited: what is missing comes back.
    present = {path: digest for path, digest in baseline.hashes.items() if os.path.lexists(folder / path)}
    return Baseline(present, baseline.lf_hashes, baseline.read)


def _refuse_other_owner(dropped: Entry, target: Target) -> None:
    assert target.offer
    if dropped.ref.owner not in (None, target.offer.release.ref.owner):
        raise ClawhubError(f"its folder holds {dropped.ref}", hint="move that folder away first")


def _before_and_after(folder: Path, files: Files, patch: Patch | None) -> tuple[Files, Files]:
    if patch is None:
        return {}, files
    replaced = (path for path in (*patch.write, *patch.remove) if path != ORIGIN_FILE)
    before = {path: (folder / path).read_bytes() for path in replaced if (folder / path).is_file()}
    return before, {path: file.content for path, file in patch.write.items() if path != ORIGIN_FILE}
