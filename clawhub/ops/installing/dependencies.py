"""Skills that need other skills, through `metadata.openclaw.requires.skills`."""

from contextlib import suppress
from pathlib import Path

from clawhub.errors import UsageError
from clawhub.skill.files import SKILL_FILE
from clawhub.skill.ref import SkillRef


def needs(skill_file: bytes) -> tuple[SkillRef, ...]:
    """Only registry names count: a skill cannot send us to a path or a URL."""
    if b"requires" not in skill_file or b"skills" not in skill_file:
        return ()
    from clawhub.skill.metadata import parse_skill

    refs = []
    for name in parse_skill(skill_file, "").intended.skills:
        with suppress(UsageError):
            refs.append(SkillRef.parse(name))
    return tuple(refs)


def needs_of(folder: Path) -> tuple[SkillRef, ...]:
    try:
        return needs((folder / SKILL_FILE).read_bytes())
    except OSError:
        return ()
