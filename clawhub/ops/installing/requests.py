"""Reading the skills that `install` and `update` are asked for."""

from collections.abc import Iterable

from clawhub.errors import UsageError
from clawhub.ops.arguments import several
from clawhub.skill.ref import Requirement, Selector, SkillRef
from clawhub.skill.source import GitRepository, Request, parse_request


def parse_requests(
    texts: Iterable[str], version: str | None, from_file: Iterable[Request] = ()
) -> list[Request]:
    requests = [*_with_version(list(map(parse_request, several(texts))), version), *from_file]
    wanted: dict[SkillRef, Selector] = {}
    for request in requests:
        if isinstance(request, Requirement) and (selector := request.selector):
            first = wanted.setdefault(request.ref, selector)
            if first != selector:
                raise UsageError(f"{request.ref} is asked for twice, as {first} and as {selector}")
    return requests


def label(request: Request) -> str:
    """What to call a request in a message."""
    return str(request.without_credentials() if isinstance(request, GitRepository) else request)


def _with_version(requests: list[Request], version: str | None) -> list[Request]:
    """Apply the official `--version` flag."""
    if version is None:
        return requests
    match requests:
        case [Requirement(ref, selector)] if not selector:
            return [Requirement(ref, Selector.parse(version))]
    raise UsageError("--version goes with one registry skill that names no version itself")
