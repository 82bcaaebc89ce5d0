"""Merging a user's edits and a new release, line by line, against the release that both started from."""

from bisect import bisect_left
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from io import BytesIO

Lines = list[bytes]
Pair = tuple[int, int]

# These two keep the work linear. Past either, a stretch counts as wholly rewritten: that can turn
# a clean merge into a conflict, but it never loses a line.
MAX_DEPTH = 8
STEPS_PER_LINE = 32


class _Text:
    """A file's lines, apart from how they were saved."""

    def __init__(self, content: bytes) -> None:
        self.bom = BOM_UTF8 if content.startswith(BOM_UTF8) else b""
        self.saved = BytesIO(content.removeprefix(BOM_UTF8)).readlines()
        self.lines = [line[:-2] if line.endswith(b"\r\n") else line.rstrip(b"\n") for line in self.saved]
        self.unterminated = bool(self.saved) and not content.endswith(b"\n")
        breaks = content.count(b"\n")
        self.ending = b"\r\n" if 2 * content.count(b"\r\n") > breaks else b"\n" if breaks else b""


def merge(base: bytes, mine: bytes, theirs: bytes) -> bytes | None:
    """Apply both sides' changes to `base`, keeping the line endings and the BOM of `mine`.

    None means a conflict: the sides changed the same or neighbouring lines in different ways, or
    both changed a binary file.
    """
    if theirs in (base, mine):
        return mine
    if any(b"\0" in content for content in (base, mine, theirs)):
        return theirs if mine == base else None
    return _merge_text(_Text(base), _Text(mine), _Text(theirs))


def _merge_text(base: _Text, mine: _Text, theirs: _Text) -> bytes | None:
    ending = mine.ending or theirs.ending or b"\n"
    if mine.unterminated:
        mine.saved[-1] += ending
    merged: Lines = []
    for in_base, in_mine, in_theirs in _stretches(base.lines, mine.lines, theirs.lines):
        old, edited, released = base.lines[in_base], mine.lines[in_mine], theirs.lines[in_theirs]
        if released in (old, edited):
            merged += mine.saved[in_mine]
        elif edited == old:
            merged += [line + ending for line in released]
        else:
            return None
        merged += mine.saved[in_mine.stop : in_mine.stop + 1]
    decides_last_break = theirs if mine.unterminated == base.unterminated else mine
    if merged and decides_last_break.unterminated:
        merged[-1] = merged[-1].removesuffix(b"\n").removesuffix(b"\r") or merged[-1]
    return mine.bom + b"".join(merged)


def _stretches(base: Lines, mine: Lines, theirs: Lines) -> Iterator[tuple[slice, slice, slice]]:
    """What each version holds before each line that all three share, and after the last."""
    to_mine, to_theirs = dict(_align(base, mine)), dict(_align(base, theirs))
    shared = [(at, to_mine[at], to_theirs[at]) for at in to_mine if at in to_theirs]
    b = m = t = 0
    for next_b, next_m, next_t in [*shared, (len(base), len(mine), len(theirs))]:
        yield slice(b, next_b), slice(m, next_m), slice(t, next_t)
        b, m, t = next_b + 1, next_m + 1, next_t + 1


def _align(old: Lines, new: Lines, depth: int = 0) -> list[Pair]:
    """The positions of the lines that stayed, in order."""
    head = _common_run(old, new, 0, 0)
    old_rest, new_rest = old[head:], new[head:]
    tail = _common_run(old_rest[::-1], new_rest[::-1], 0, 0)
    middle = _align_changed(old[head : len(old) - tail], new[head : len(new) - tail], depth)
    return [
        *((at, at) for at in range(head)),
        *((head + i, head + j) for i, j in middle),
        *((len(old) - back, len(new) - back) for back in range(tail, 0, -1)),
    ]


def _align_changed(old: Lines, new: Lines, depth: int) -> list[Pair]:
    """Patience diff: pin the lines that occur once on each side, then align what lies between them."""
    if set(old).isdisjoint(new):
        return []
    anchors = _unique_anchors(old, new) if depth < MAX_DEPTH else []
    if not anchors:
        return _fewest_edits(old, new)
    pairs: list[Pair] = []
    i = j = 0
    for next_i, next_j in [*anchors, (len(old), len(new))]:
        if i < next_i and j < next_j:
            pairs += [(i + x, j + y) for x, y in _align(old[i:next_i], new[j:next_j], depth + 1)]
        pairs.append((next_i, next_j))
        i, j = next_i + 1, next_j + 1
    return pairs[:-1]


def _unique_anchors(old: Lines, new: Lines) -> list[Pair]:
    """The longest series of lines that occur once on each side and keep their order."""
    in_old, in_new = Counter(old), Counter(new)
    new_at = {line: j for j, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    old_at = {new_at[line]: i for i, line in enumerate(old) if line in new_at}
    ends: list[int] = []
    previous: dict[int, int] = {}
    for j in old_at:
        length = bisect_left(ends, j)
        previous[j] = ends[length - 1] if length else -1
        ends[length : length + 1] = [j]
    anchors = []
    j = ends[-1] if ends else -1
    while j >= 0:
        anchors.append((old_at[j], j))
        j = previous[j]
    return anchors[::-1]


def _fewest_edits(old: Lines, new: Lines) -> list[Pair]:
    """Myers' search, for stretches in which every shared line repeats. Empty if it takes too long."""
    steps = STEPS_PER_LINE * (len(old) + len(new))
    # For each number of edits, the furthest run of equal lines on each diagonal (i - j).
    rounds = [{1: range(0)}]
    while steps > 0:
        edits, last, runs = len(rounds) - 1, rounds[-1], dict[int, range]()
        rounds.append(runs)
        for diagonal in range(-edits, edits + 1, 2):
            source = _best_neighbour(last, diagonal)
            i = last[source].stop + (source < diagonal)
            run = runs[diagonal] = range(i, i + _common_run(old, new, i, i - diagonal))
            if run.stop >= len(old) and run.stop - diagonal >= len(new):
                return _retrace(rounds, diagonal)
            steps -= 1 + len(run)
    return []


def _best_neighbour(runs: dict[int, range], diagonal: int) -> int:
    below, above = runs.get(diagonal - 1), runs.get(diagonal + 1)
    inserts = below is None or (above is not None and below.stop < above.stop)
    return diagonal + 1 if inserts else diagonal - 1


def _retrace(rounds: list[dict[int, range]], diagonal: int) -> list[Pair]:
    pairs: list[Pair] = []
    for at in range(len(rounds) - 1, 0, -1):
        pairs += [(i, i - diagonal) for i in reversed(rounds[at][diagonal])]
        diagonal = _best_neighbour(rounds[at - 1], diagonal)
    return pairs[::-1]


def _common_run(old: Lines, new: Lines, i: int, j: int) -> int:
    length, limit = 0, min(len(old) - i, len(new) - j)
    while length < limit and old[i + length] == new[j + length]:
        length += 1
    return length
