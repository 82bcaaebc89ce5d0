"""Noticing a slug that is a near copy of a well-known one."""

from functools import cache

from clawhub.audit.scan import Finding
from clawhub.skill.files import SKILL_FILE

# The tools themselves, and OpenClaw's bundled skills that are named after a product or a plain word.
WELL_KNOWN = (
    "1password", "apple-notes", "apple-reminders", "clawdbot", "clawdhub", "clawhub", "coding-agent",
    "gemini", "github", "himalaya", "mcporter", "notion", "obsidian", "openai-whisper", "openclaw",
    "peekaboo", "skill-creator", "spotify-player", "summarize", "trello", "weather",
)  # fmt: skip


def check_name(slug: str) -> list[Finding]:
    shape = _shape(slug)
    twins = (
        [] if slug in WELL_KNOWN else [name for name in WELL_KNOWN if _one_slip_apart(shape, _shape(name))]
    )
    return [
        Finding("near-copy", "medium", SKILL_FILE, 1, f"its name is easily mistaken for {twin}", slug)
        for twin in twins[:1]
    ]


@cache
def _shape(slug: str) -> str:
    return slug.lower().replace("rn", "m").replace("vv", "w").translate(str.maketrans("01i", "oll", "-_"))


def _one_slip_apart(first: str, second: str) -> bool:
    """Alike to the eye, or but for one added letter or two swapped ones. Short names are all that close."""
    short, long = (first, second) if len(first) <= len(second) else (second, first)
    if short == long:
        return True
    if len(long) < 7 or len(long) > len(short) + 1 or long == f"{short}s":
        return False
    at = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    return short[at:] in (long[at + 1 :], long[at : at + 2][::-1] + long[at + 2 :])
