"""Ignore files, read as the official CLI reads them."""

from collections.abc import Callable, Iterable

from clawhub.skill.files import Files

IGNORE_FILES = (".gitignore", ".clawhubignore", ".clawdhubignore")


def is_always_hidden(name: str) -> bool:
    """Whether a file or folder of this name is left out, whatever the rules say."""
    return name.startswith(".") or name == "node_modules"


def compile_rules(contents: Iterable[bytes]) -> Callable[[str], bool | None]:
    """Join ignore files into one test, blind to letter case. A folder's path ends in `/`.

    The test says True for ignored, False for brought back by a `!` rule, and None when no rule applies.
    """
    lines = [line for data in contents for line in data.decode("utf-8-sig", "replace").lower().splitlines()]
    if not lines:
        return lambda path: None
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            return False  # Git passes over a malformed rule too.
        return True

    spec = GitIgnoreSpec.from_lines(filter(is_valid, lines))
    return lambda path: spec.check_file(path.lower()).include


def officially_visible(files: Files) -> list[str]:
    """The paths that the official CLI would fingerprint in a folder of these files."""
    ignored = compile_rules(files[name] for name in IGNORE_FILES if name in files)

    def is_visible(path: str) -> bool:
        names = path.split("/")
        folders = ("/".join(names[:depth]) + "/" for depth in range(1, len(names)))
        return not (any(map(is_always_hidden, names)) or any(map(ignored, folders)) or ignored(path))

    return list(filter(is_visible, files))
