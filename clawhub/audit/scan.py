"""Applying the audit's rules to a skill's files. A tripwire, not a guarantee."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

import msgspec

from clawhub.audit.rules import RULES, Form, Rule, Severity, Sign

# How far apart, in bytes, the signs of one finding may stand: minified code is all one line.
REACH = 2000
EXCERPT = 160
# An agent or a shell reads these whatever else they hold, so a NUL byte does not excuse them.
ALWAYS_TEXT = (".md", ".txt", ".sh", ".bash", ".ps1", ".bat", ".cmd", ".py", ".js", ".mjs", ".ts")

_HOST = r"((?:[a-z0-9_-]+\.)*[a-z0-9_-]+|\[[0-9a-f:.]+\])"
_NAMED_HOSTS = (
    rf"://(?:[^\s/@\"'<>]+@)?{_HOST}",
    r"(?:curl|wget) +(?:-\S{1,20} +){0,5}[\"']?((?:[a-z0-9-]+\.)+[a-z0-9]+)(?:/|:\d)",
)


class Finding(msgspec.Struct, frozen=True):
    rule: str
    severity: Severity
    path: str
    line: int
    reason: str
    excerpt: str
    """The text in question, shortened, with unprintable characters written as escapes."""


# What makes two findings the same one, wherever they stand: the rule and the lines that break it.
_Evidence = tuple[str, frozenset[bytes]]


def scan(files: Mapping[str, bytes]) -> list[Finding]:
    """Check a skill's files. A line gets at most one finding, its gravest; the gravest come first."""
    return [finding for finding, _ in _examine(files)]


def new_findings(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[Finding]:
    """The findings that `after` adds. A line that only moved, even to another file, is not new."""
    found = _examine(_changed(after, before))
    if not found:
        return []
    known = Counter(evidence for _, evidence in _examine(_changed(before, after)))
    added = []
    for finding, evidence in found:
        known[evidence] -= 1
        if known[evidence] < 0:
            added.append(finding)
    return added


def hosts(files: Mapping[str, bytes]) -> set[str]:
    """The hosts that the files name in URLs, or pass to curl or wget without a scheme."""
    return {
        host.decode()
        for _, content in _texts(files)
        for pattern in _NAMED_HOSTS
        for host in _compile(pattern).findall(content.lower())
    }


def _changed(files: Mapping[str, bytes], others: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: content for path, content in files.items() if others.get(path) != content}


def _texts(files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    for path, content in files.items():
        if b"\0" not in content:
            yield path, content
        elif path.lower().endswith(ALWAYS_TEXT) or content.startswith(b"#!"):
            yield path, content.replace(b"\0", b"")


def _examine(files: Mapping[str, bytes]) -> list[tuple[Finding, _Evidence]]:
    texts = [_File(path, content) for path, content in _texts(files)]
    # Ruling forms out for the whole skill at once leaves next to nothing to do for each file.
    clues = _Clues(b"\n".join(file.text for file in texts))
    forms = [(rule, form) for rule in RULES for form in rule.forms if clues.allow(form)]
    found = [item for file in texts for item in file.findings(forms)]
    gravity = ("high", "medium", "low").index
    return sorted(found, key=lambda item: (gravity(item[0].severity), item[0].path, item[0].line))


@cache
def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


class _Clues(dict[str, bool]):
    """Whether a text holds any of some comma-separated literals. Each is searched for at most once."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    def __missing__(self, clues: str) -> bool:
        if "," in clues:
            self[clues] = any(self[clue] for clue in clues.split(","))
        else:
            # The search for one byte is many times faster, and prose lacks most punctuation.
            literal = clues.encode("latin-1")
            self[clues] = literal[:1] in self.text and literal[-1:] in self.text and literal in self.text
        return self[clues]

    def allow(self, form: Form) -> bool:
        return all(self[sign.gate] for sign in form.signs) and all(self[sign.clues] for sign in form.signs)


class _File:
    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content.removeprefix(BOM_UTF8)
        self.text = self.content.lower()
        if b"\\" in content:
            # Join continued lines, keeping every offset.
            self.text = self.text.replace(b"\\\n", b"  ").replace(b"\\\r\n", b"   ")
        self.leads: dict[Sign, list[int]] = {}

    def findings(self, forms: list[tuple[Rule, Form]]) -> Iterator[tuple[Finding, _Evidence]]:
        clues = _Clues(self.text)
        by_line: dict[int, tuple[Rule, list[int]]] = {}
        for rule, form in forms:
            for places in self._matches(form) if clues.allow(form) else ():
                by_line.setdefault(self._window(places[0])[0], (rule, places))
        line, counted = 1, 0
        for rule, places in sorted(by_line.values(), key=lambda match: match[1][0]):
            line += self.content.count(b"\n", counted, places[0])
            counted = places[0]
            finding = Finding(rule.name, rule.severity, self.path, line, rule.reason, self._excerpt(counted))
            passages = (self.content[slice(*self._window(place))] for place in places)
            yield finding, (rule.name, frozenset(b" ".join(passage.split()) for passage in passages))

    def _matches(self, form: Form) -> Iterator[list[int]]:
        """Where each sign stands, for each place that has them all."""
        first, *others = form.signs
        if first not in self.leads:
            self.leads[first] = list(self._find(first))
        for at in self.leads[first]:
            window, places = self._window(at, form.lines), [at]
            for sign in others:
                if not (match := _compile(sign.pattern).search(self.text, *window)):
                    break
                places.append(match.start())
            else:
                yield places

    def _find(self, sign: Sign) -> Iterator[int]:
        resume = 0
        while match := _compile(sign.pattern).search(self.text, resume):
            yield (at := match.start())
            # Later matches on this line share the window; trying each would multiply the work.
            resume = max(match.end(), min(self._window(at)[1], at + REACH // 2))

    def _window(self, at: int, lines: int = 0) -> tuple[int, int]:
        """The span of the line at `at`, with so many lines on either side, as far as the reach goes."""
        floor, ceiling = max(at - REACH, 0), min(at + REACH, len(self.text))
        start, end = at + 1, at - 1
        for _ in range(lines + 1):
            start = max(self.text.rfind(b"\n", floor, max(start - 1, floor)) + 1, floor)
            end = self.text.find(b"\n", end + 1, ceiling)
            end = ceiling if end < 0 else end
        return start, end

    def _excerpt(self, at: int) -> str:
        start, end = self._window(at)
        if end - start > EXCERPT:
            start = max(start, at - EXCERPT // 2)
        text = " ".join(self.content[start : min(end, start + EXCERPT)].decode(errors="ignore").split())
        # Variation selectors count as printable, yet show nothing.
        return "".join(c if c.isprintable() and c < "\U000e0000" else ascii(c)[1:-1] for c in text)
