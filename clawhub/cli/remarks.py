"""The indented lines below a skill or a server: a cause, its place and its fix."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from clawhub.cli.ui import Styled, ui

if TYPE_CHECKING:
    from clawhub.openclaw.verdict import Reason
    from clawhub.ops.environment import Environment

_NO_LABEL = Styled("", "")


def remark(indent: int, text: str, label: Styled = _NO_LABEL) -> None:
    """In a terminal, long text wraps below its own start. In a pipe it stays one line."""
    lines, margin = [text], indent + len(label.text)
    if sys.stdout.isatty():
        import shutil
        import textwrap

        width = max(shutil.get_terminal_size().columns - margin, 20)
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or lines
    ui.say(" " * indent, label, lines[0])
    for line in lines[1:]:
        ui.say(" " * margin, line)


def show_place(env: Environment, indent: int, path: str, reason: Reason) -> None:
    remark(indent, env.short(path) + (f":{reason.line}" if reason.line else ""), Styled("in ", "dim"))


def show_fix(indent: int, reason: Reason) -> None:
    if reason.fix:
        remark(indent, reason.fix, Styled("fix: ", "cyan"))
