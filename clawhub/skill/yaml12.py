"""YAML 1.2 as OpenClaw reads it, built from libyaml's events with bounded nesting and aliases.

PyYAML's loaders speak YAML 1.1, accept repeated keys, recurse without limit and expand any alias.
"""

import re
from collections.abc import Iterator
from typing import Any, NoReturn

import yaml

from clawhub.skill.scalars import MAX_DEPTH, YamlError, as_text, resolve_plain, well_formed

_MAX_EXPANDED_SIZE = 1_000_000
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

# libyaml refuses control characters and JSON's surrogate escapes, and breaks lines at U+0085 and
# U+2028. They pass through it disguised as characters of a private plane.
_PRIVATE_PLANE = 0x100000
_AWKWARD = re.compile(r"\\\\|\\(?=u[dD][89a-fA-F])|[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_DISGUISED = re.compile("[\U00100000-\U0010ffff]")
_DISGUISED_ESCAPE = re.compile("\U0010005cu([0-9a-fA-F]{4})")


def load(text: str) -> Any:
    """Parse one document. Mapping keys become strings."""
    lines = _AWKWARD.sub(_disguise, text).split("\n")
    lines = [line.replace("\t", " ") if line.lstrip(" \t")[:1] in ("", "#") else line for line in lines]
    try:
        return _parse(lines)
    except _TightColon as error:
        _loosen(lines, error.line - 1)
        return _parse(lines)


class _TightColon(YamlError):
    """`{a:[1]}` is YAML 1.2, but libyaml wants a space after the colon."""


def _parse(lines: list[str]) -> Any:
    try:
        return _Builder(lines).document()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, len(lines)) from None


def _loosen(lines: list[str], first: int) -> None:
    """Put in the spaces, on every line from `first` on that is not a top-level key with plain text."""
    for number in range(first, len(lines)):
        if not re.match(r"[\w-]+: +[^[{ ]", lines[number]):
            lines[number] = re.sub(r":(?=[][{},])", ": ", lines[number])


def _disguise(match: re.Match[str]) -> str:
    return chr(_PRIVATE_PLANE + ord(match[0])) if len(match[0]) == 1 else match[0]


def _reveal(text: str, *, escapes: bool) -> str:
    if not _DISGUISED.search(text):
        return text
    if escapes:
        text = _DISGUISED_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return well_formed(_DISGUISED.sub(lambda match: chr(ord(match[0]) - _PRIVATE_PLANE), text))


def _explain(error: yaml.MarkedYAMLError, last_line: int) -> YamlError:
    """An error at the end of the text is put on the last line."""
    problem, context = error.problem or "", error.context or ""
    unclosed = "end of stream" in problem or "simple key" in context
    mark = error.context_mark if unclosed else error.problem_mark
    line = mark.line + 1 if mark else 1
    if problem == "found unexpected ':'":
        return _TightColon(min(line, last_line), "a colon needs a space after it")
    if "flow" in context and error.context_mark and line > last_line:
        return YamlError(min(error.context_mark.line + 1, last_line), "a bracket is never closed")
    for clue, cause in (
        ("mapping values", "an unquoted value contains `: `"),
        ("end of stream", "a quote is never closed"),
        ("expected key", "text follows the end of a value, or the indentation is uneven"),
        ("expected ':'", "this line is not `key: value`"),
        ("cannot start any token", "a value starts with a character that YAML reserves"),
        ("nesting depth", f"values nest deeper than {MAX_DEPTH} levels"),
        ("expected ','", "a comma or a closing bracket is missing"),
    ):
        if clue in problem:
            return YamlError(min(line, last_line), cause)
    return YamlError(min(line, last_line), f"{problem} {context}".strip())


class _Builder:
    """Turns events into values. `indent` is the column of the enclosing block collection, or -1."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.events: Iterator[Any] = yaml.parse("\n".join(lines) + "\n", _Loader)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def document(self) -> Any:
        value, seen = None, False
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                if seen:
                    _fail(event, "a second document starts here")
                value, seen = self._node(event, -1, 0), True
        return value

    def _node(self, event: Any, indent: int, depth: int) -> Any:
        if depth > MAX_DEPTH:
            _fail(event, f"values nest deeper than {MAX_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        before = self.size
        self.size += 1
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, indent)
        else:
            value = self._collection(event, indent, depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            _fail(event, "a value starts with `*`, which YAML takes for an alias")
        value, size = self.anchors[event.anchor]
        self.size += size
        if self.size > _MAX_EXPANDED_SIZE or depth + _depth(value) > MAX_DEPTH:
            _fail(event, "aliases expand too far")
        return value

    def _scalar(self, event: Any, indent: int) -> Any:
        self.size += len(event.value)
        if event.style in ("'", '"'):
            self._check_indent(event.start_mark.line, event.end_mark.line, indent)
        text = _reveal(event.value, escapes=event.style == '"')
        typed = event.tag.endswith((":int", ":float", ":bool", ":null")) if event.tag else not event.style
        return resolve_plain(text) if typed else text

    def _collection(self, start: Any, indent: int, depth: int) -> Any:
        if not start.flow_style:
            indent = start.end_mark.column - self._is_past_dash(start)
        inner = -1 if start.flow_style else indent  # The outermost brackets check all of their lines.
        items: list[tuple[Any, Any]] = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append((event, self._node(event, inner, depth + 1)))
        if start.flow_style:
            last: Any = event.start_mark
            # A closing bracket alone may stand in the column of its key.
            self._check_indent(start.start_mark.line, last.line - (last.column == indent), indent)
        if isinstance(start, yaml.SequenceStartEvent):
            return [value for _, value in items]
        mapping = {}
        for (place, key), (_, value) in zip(items[::2], items[1::2], strict=True):
            name = "" if key is None else as_text(key)
            if name in mapping:
                _fail(place, f"the key `{name}` appears twice")
            mapping[name] = value
        return mapping

    def _is_past_dash(self, start: Any) -> bool:
        """The start event of a list in its key's own column ends after the dash; any other, before."""
        line, column = start.end_mark.line, start.end_mark.column
        return bool(self.lines[line][:column].endswith("-"))

    def _check_indent(self, first: int, last: int, indent: int) -> None:
        """libyaml lets quotes and brackets continue at any column. YAML 1.2 does not."""
        for line in self.lines[first + 1 : last + 1] if indent >= 0 else ():
            if line[: indent + 1].strip(" ") and not line.lstrip().startswith("#"):
                raise YamlError(first + 1, "this value continues on a line that is not indented enough")


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _fail(event: Any, cause: str) -> NoReturn:
    raise YamlError(event.start_mark.line + 1, cause)
