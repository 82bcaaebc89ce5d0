"""Remembering what was worked out from files, for as long as they stay as they are."""

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable

_ENTRY_OVERHEAD = 600
_SECOND = 10**9


def stamp(paths: Iterable[str], before: int) -> int | None:
    """A value that changes when any of these paths does. None if one changed too near the time `before`.

    A file system's clock moves in steps, so a second change within one step would go unseen.
    """
    marks = []
    for path in paths:
        try:
            status = os.lstat(path)
        except OSError:
            marks.append((path, 0, 0, 0))
            continue
        changed = max(status.st_mtime_ns, status.st_ctime_ns)
        step = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
        if before - step < changed < before + 60 * _SECOND:
            return None
        marks.append((path, status.st_mtime_ns ^ status.st_ino, status.st_ctime_ns, status.st_size))
    return hash(tuple(marks))


class Memo:
    """Bytes by key, within a budget: the least recently used go first. The key None keeps nothing."""

    def __init__(self, max_bytes: int) -> None:
        self._values: OrderedDict[Hashable, bytes] = OrderedDict()
        self._budget = self._room = max_bytes
        self._mutex = threading.Lock()

    def get(self, key: Hashable) -> bytes | None:
        with self._mutex:
            if (value := self._values.get(key)) is not None:
                self._values.move_to_end(key)
            return value

    def put(self, key: Hashable, value: bytes) -> bytes:
        with self._mutex:
            if key is not None and key not in self._values and len(value) < self._budget // 2:
                self._values[key] = value
                self._room -= len(value) + _ENTRY_OVERHEAD
                while self._room < 0:
                    self._room += len(self._values.popitem(last=False)[1]) + _ENTRY_OVERHEAD
        return value
