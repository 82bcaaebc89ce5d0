"""Stored skills as the HTTP API shows them: one by one, in pages, and by search."""

import heapq
from collections.abc import Callable, Iterable
from operator import attrgetter, itemgetter
from typing import Any, Self

from msgspec import Struct

from clawhub.errors import RegistryError
from clawhub.registry.base import Json
from clawhub.registry.stored import StoredSkill
from clawhub.skill.release import Verdict

_MAX_DESCRIPTION = 200 << 10
_MAX_QUERY_WORDS = 16


class Card(Struct, frozen=True, gc=False):
    """A skill, with what lists sort it by and what a search looks through."""

    skill: StoredSkill
    created_at: int
    updated_at: int
    title: str
    text: str

    @classmethod
    def of(cls, skill: StoredSkill) -> Self:
        dates = list(map(skill.date, skill.versions))
        title = f" {skill.slug} {skill.display_name} ".casefold().replace("-", " ")
        labels = " ".join(skill.index.topics + skill.index.categories)
        text = f"{title}@{skill.owner}/{skill.slug} {skill.summary} {labels}".casefold()
        return cls(skill, min(dates), max(dates), title, text)

    @classmethod
    def if_shown(cls, skill: StoredSkill) -> Self | None:
        is_shown = skill.is_listed and skill.versions[skill.latest].verdict != "malicious"
        return cls.of(skill) if is_shown else None


def _recently_updated(card: Card) -> Any:
    return -card.updated_at, card.title, card.skill.owner


def _recently_created(card: Card) -> Any:
    return -card.created_at, card.title, card.skill.owner


# A folder counts neither downloads nor stars, so the orders that need them fall back on the date.
_BY_POPULARITY = ("downloads", "installs", "stars", "rating", "trending", "recommended", "default")
_ORDERS: dict[str, Callable[[Card], Any]] = {
    "name": attrgetter("skill.slug", "skill.owner"),
    **dict.fromkeys(("newest", "createdAt"), _recently_created),
    **dict.fromkeys(("updated", *_BY_POPULARITY), _recently_updated),
}


def version_summary(skill: StoredSkill, version: str) -> Json:
    changelog = skill.versions[version].changelog
    return {"version": version, "createdAt": skill.date(version), "changelog": changelog}


def file_list(skill: StoredSkill, version: str) -> list[Json]:
    return [
        {"path": path, "size": file.size, "sha256": file.sha256, "contentType": None}
        for path, file in skill.listing(version).items()
    ]


def detail(skill: StoredSkill, verdict: Verdict) -> Json:
    from clawhub.skill.metadata import parse_skill

    content = skill.skill_file(skill.latest)
    needs = parse_skill(content, skill.slug).intended
    setup = [{"key": key, "required": True} for key in (*needs.env, *needs.config)]
    flags = {"isSuspicious": verdict == "suspicious", "isMalwareBlocked": verdict == "malicious"}
    description = content[:_MAX_DESCRIPTION].decode(errors="replace")
    return {
        "skill": {**_listing(Card.of(skill)), "description": description},
        "latestVersion": version_summary(skill, skill.latest),
        "metadata": {"setup": setup, "os": list(needs.os) or None} if setup or needs.os else None,
        "owner": {"handle": skill.owner, "displayName": skill.owner, "image": None},
        "moderation": {**flags, "verdict": verdict, "reasonCodes": []} if any(flags.values()) else None,
    }


def page_bounds(cursor: str | None, limit: int, total: int) -> tuple[slice, str | None]:
    """The rows that a cursor stands for, and the cursor after them."""
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise RegistryError(f"{cursor!r} is not a cursor of this registry")
    start = int(cursor or 0)
    return slice(start, start + limit), str(start + limit) if start + limit < total else None


def page(cards: Iterable[Card], *, limit: int, sort: str, prefix: str | None, cursor: str | None) -> Json:
    if sort not in _ORDERS:
        raise RegistryError(f"skills cannot be sorted by {sort!r}", hint=f"choose from {', '.join(_ORDERS)}")
    chosen = [card for card in cards if card.skill.slug.startswith(prefix or "")]
    chosen.sort(key=_ORDERS["name" if prefix else sort])
    rows, following = page_bounds(cursor, limit, len(chosen))
    items = [
        {
            **_listing(card),
            "ownerHandle": card.skill.owner,
            "latestVersion": version_summary(card.skill, card.skill.latest),
        }
        for card in chosen[rows]
    ]
    return {"items": items, "nextCursor": following}


def search(cards: Iterable[Card], query: str, *, limit: int, exact: bool) -> Json:
    """Skills that have every word of the query. A word counts most as a whole word of the name."""
    query = query.strip().casefold()
    words = query.split()[:_MAX_QUERY_WORDS]
    name = "-".join(words).rpartition("/")[2]
    found = [card for card in cards if card.skill.slug == name] if exact else list(cards) if words else []
    for word in words:
        found = [card for card in found if word in card.text]
    scores = [1.0 + 10 * (card.skill.slug == name) for card in found]
    for word in words:
        part = word.replace("-", " ")
        whole = f" {part} "
        scores = [
            score + 1 + (whole in card.title) if part in card.title else score
            for score, card in zip(scores, found, strict=True)
        ]
    best = heapq.nlargest(limit, zip(scores, found, strict=True), key=itemgetter(0))
    return {"results": [_result(card, score) for score, card in best]}


def _listing(card: Card) -> Json:
    skill = card.skill
    return {
        "slug": skill.slug,
        "displayName": skill.display_name,
        "summary": skill.summary,
        "topics": skill.index.topics,
        "tags": skill.tags,
        "stats": {"versions": len(skill.versions)},
        "createdAt": card.created_at,
        "updatedAt": card.updated_at,
    }


def _result(card: Card, score: float) -> Json:
    skill = card.skill
    return {
        "score": score,
        "slug": skill.slug,
        "displayName": skill.display_name,
        "summary": skill.summary,
        "version": skill.latest,
        "ownerHandle": skill.owner,
        "updatedAt": card.updated_at,
    }
