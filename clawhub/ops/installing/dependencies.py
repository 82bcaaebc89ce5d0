"""Skills that need other skills, through `metadata.openclaw.requires.skills`."""

from contextlib import suppress
from pathlib import Path

from clawhub.errors import UsageError
from clawhub.skill.files import SKILL_FILE
from clawhub.skill.ref import Requirement


def needs(skill_file: bytes) -> tuple[Requirement, ...]:
    """Only registry names count: a skill cannot send us to a path or a URL."""
    if b"requires" not in skill_file or b"skills" not in skill_file:
        return ()
    from clawhub.skill.metadata import parse_skill

    found = []
    for name in parse_skill(skill_file, "").intended.skills:
        with suppress(UsageError):
            found.append(Requirement.parse(name))
    return tuple(found)


def needs_of(folder: Path) -> tuple[Requirement, ...]:
    try:
        return needs((folder / SKILL_FILE).read_bytes())
    except OSError:
        return ()
