"""The list of skills in an agent's system prompt: its text, its size, and how OpenClaw makes it fit."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from clawhub.openclaw.settings import Limits
from clawhub.openclaw.verdict import SkillStatus

HEADER_CHARS = 370
OLDER_HEADER_CHARS = 195
CHARS_PER_TOKEN = 4

# Only the sizes of OpenClaw's sentences around the block are reproduced here, not their words.
_INSTRUCTION_CHARS = {"full": 332, "shortened": 340, "omitted": 325}
_COMPACT_NOTICE_CHARS = {"full": 0, "shortened": 103, "omitted": 101}
_CUT_NOTICE_CHARS = {"full": 74, "shortened": 115, "omitted": 113}
_NODE_NOTE_CHARS = 418
_TAG_CHARS = len("<available_skills>\n</available_skills>")
_DESCRIPTION_CAPS = range(4, 221)
_XML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"})


class PromptSkill(Struct, frozen=True):
    name: str
    description: str
    location: str
    characters: int
    """What it costs in full, whether or not it fits."""
    tokens: int
    fate: Literal["full", "shortened", "cut"]


class Prompt(Struct, frozen=True, rename="camel"):
    """Sizes are in UTF-16 units, as OpenClaw counts them. Tokens are an estimate."""

    block: str
    skills: list[PromptSkill]
    characters: int
    """What the agent gets: the block, OpenClaw's instructions for it, and any notice of a limit."""
    tokens: int
    full_characters: int
    """What all the skills would cost with no limit."""
    older_characters: int
    """The same with the shorter header of older OpenClaw releases."""
    max_characters: int
    max_skills: int
    description_cap: int | None
    """The length that descriptions are shortened to. 0 leaves them out."""


class _Item(Struct, frozen=True):
    name: str
    description: str
    location: str
    note_chars: int

    def render(self, cap: int | None) -> str:
        description = _shorten(self.description, cap)
        tags = {"name": self.name, "description": description, "location": self.location}
        lines = (f"    <{tag}>{text.translate(_XML)}</{tag}>\n" for tag, text in tags.items() if text)
        return f"  <skill>\n{''.join(lines)}  </skill>\n"

    def size(self, cap: int | None) -> int:
        return utf16_length(self.render(cap)) + self.note_chars


def build_prompt(skills: Sequence[SkillStatus], limits: Limits, home: Path) -> Prompt:
    """`skills` are those that the model may see, in name order."""
    homes = [os.path.join(folder, "") for folder in (home, os.path.realpath(home))]
    items = [_item(skill, homes) for skill in skills]
    count, cap, size = _fit(items, limits)
    costs = []
    for position, item in enumerate(items):
        full = item.size(None)
        whole = cap is None or _shorten(item.description, cap) == " ".join(item.description.split())
        fate: Literal["full", "shortened", "cut"] = (
            "cut" if position >= count else "full" if whole else "shortened"
        )
        costs.append(PromptSkill(item.name, item.description, item.location, full, tokens(full), fate))
    entries, total = "".join(item.render(cap) for item in items[:count]), sum(c.characters for c in costs)
    return Prompt(
        block=entries and f"<available_skills>\n{entries}</available_skills>",
        skills=costs,
        characters=size,
        tokens=tokens(size),
        full_characters=total and HEADER_CHARS + total,
        older_characters=total and OLDER_HEADER_CHARS + total,
        max_characters=limits.max_skills_prompt_chars,
        max_skills=limits.max_skills_in_prompt,
        description_cap=cap,
    )


def tokens(characters: int) -> int:
    return -(-characters // CHARS_PER_TOKEN)


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def _item(skill: SkillStatus, homes: list[str]) -> _Item:
    assert skill.manifest
    location = skill.published_at or skill.location
    if home := next(filter(location.startswith, homes), None):
        location = "~/" + location.removeprefix(home).replace(os.sep, "/")
    # The note on a node's skill names the node three times and the location once.
    note = _NODE_NOTE_CHARS + 3 * len(skill.node) + len(location) if skill.node else 0
    return _Item(skill.name, skill.manifest.description, location, note)


def _fit(items: list[_Item], limits: Limits) -> tuple[int, int | None, int]:
    """How many skills stay, the cap on their descriptions, and the size that results."""
    most = min(len(items), limits.max_skills_in_prompt)

    def size(count: int, cap: int | None, notice: bool) -> int:
        form = "full" if cap is None else "shortened" if cap else "omitted"
        entries = sum(item.size(cap) for item in items[:count])
        block = entries and _INSTRUCTION_CHARS[form] + _TAG_CHARS + entries
        if count == len(items):
            return block + notice * _COMPACT_NOTICE_CHARS[form]
        return block + notice * (_CUT_NOTICE_CHARS[form] + len(f"{count}{len(items)}") - (not count))

    def overflows(count: int, cap: int | None, notice: bool) -> bool:
        return size(count, cap, notice) > limits.max_skills_prompt_chars

    # OpenClaw gives up descriptions first, then skills, and last its notice that it did so.
    for notice in (True, False):
        if not overflows(most, None, notice):
            return most, None, size(most, None, notice)
        count = most
        if overflows(most, 0, notice):
            count = bisect_left(range(1, most), True, key=lambda fewer: overflows(fewer, 0, notice))
        if count:
            fitting = bisect_left(_DESCRIPTION_CAPS, True, key=lambda cap: overflows(count, cap, notice))
            cap = _DESCRIPTION_CAPS[fitting - 1] if fitting else 0
            return count, cap, size(count, cap, notice)
    return 0, 0, size(0, 0, not overflows(0, 0, True))


def _shorten(description: str, cap: int | None) -> str:
    if cap is None:
        return description
    text = " ".join(description.split()) if cap else ""
    if utf16_length(text) <= cap:
        return text
    return text.encode("utf-16-le")[: 2 * (cap - 3)].decode("utf-16-le", "ignore").rstrip() + "..."
