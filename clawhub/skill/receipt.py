"""The record of the files that an installer spec downloaded into a skill's own folder.

Such files are neither the author's nor the user's, so they count neither as edits nor as publishable.
"""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from clawhub.fs import pretty_json, write_atomic

RECEIPT = ".clawhub/tools.json"


class _Receipt(msgspec.Struct):
    files: list[str]


def tool_files(folder: Path) -> frozenset[str]:
    """The `/`-separated paths, relative to the skill's folder, that downloads put there."""
    try:
        return frozenset(msgspec.json.decode((folder / RECEIPT).read_bytes(), type=_Receipt).files)
    except (OSError, ValueError):
        # Without a usable record the files count as the user's, which is the safe side.
        return frozenset()


def record_tool_files(folder: Path, paths: Iterable[str]) -> None:
    write_atomic(folder / RECEIPT, pretty_json(_Receipt(sorted(paths))))
