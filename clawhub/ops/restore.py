"""Making the skills folder match the lock."""

from functools import partial

from clawhub.errors import ClawhubError
from clawhub.ops.environment import Environment
from clawhub.ops.installing.batch import Batch
from clawhub.ops.installing.offers import Channel, channels_of, locked_offer
from clawhub.ops.installing.target import Options, Target
from clawhub.ops.installing.trust import malicious, request_verdicts
from clawhub.ops.report import Outcome, Report
from clawhub.skill.ref import Requirement
from clawhub.workspace.lock import lock_path
from clawhub.workspace.origin import read_origin


def restore(
    env: Environment,
    *,
    force: bool = False,
    allow_suspicious: bool = False,
    frozen: bool = False,
    dry_run: bool = False,
) -> Report:
    """Install the lock's exact versions, checked against its digests. `force` discards edits too."""
    workspace = env.workspace
    workspace.refresh()
    if not lock_path(workspace.workdir).exists():
        hint = "name a skill to install, or point --workdir at the folder that holds .clawhub/"
        raise ClawhubError(f"there is no lock to restore in {workspace.workdir}", hint=hint)
    options = Options(
        force=force, allow_suspicious=allow_suspicious, frozen=frozen, deps=False, dry_run=dry_run
    )
    skills = workspace.skills()
    wanted = [skill for skill in skills if force or not skill.is_in_place]
    channels = channels_of(env, wanted)
    # A cached copy is as old as its verdict. The batch is answered while the files are staged.
    verdicts = request_verdicts(env, [] if env.offline else wanted, channels, on_disk=False)
    with Batch(env, "install", options) as batch:
        jobs = ((s.name, partial(_decide, env, s.name, channels.get(s.name), options)) for s in skills)
        batch.plan(jobs, label="Restoring")
        for outcome in batch.outcomes:
            verdict = verdicts.result().get(outcome.name)
            if verdict == "malicious":
                skill = workspace.find(outcome.name)
                batch.veto(outcome, malicious(env, skill.ref, str(skill.entry.version)))
            elif isinstance(verdict, ClawhubError) and not outcome.error:
                verdict.hint = "--offline restores from the cache without asking for scan verdicts"
                batch.veto(outcome, verdict)
            elif verdict in _NOTES and not outcome.error:
                outcome.notes.append(_NOTES[verdict])
        report = batch.commit()
    for folder in filter(read_origin, workspace.untracked()):
        note = "no longer in the lock; its folder was left as it is"
        report.outcomes.append(Outcome(folder.name, "skipped", folder=folder, notes=[note]))
    return report


_NOTES: dict[object, str] = {
    "suspicious": "the registry calls this version suspicious",
    "gone": "the registry no longer has this version",
}


def _decide(env: Environment, name: str, channel: Channel | None, options: Options) -> Target | Outcome:
    skill = env.workspace.find(name)
    if skill.entry.version is None:  # The official CLI allows it.
        from clawhub.ops.install import decide_installed

        return decide_installed(env, skill, Requirement(skill.ref), options)
    if skill.is_in_place and not options.force:
        return Outcome(name, "unchanged", skill.entry.version, folder=skill.folder)
    return Target(skill, locked_offer(env, skill, channel, ask=channel is None), skill.entry.constraint)
