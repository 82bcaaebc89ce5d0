"""A machine as an OpenClaw node: the report of what it offers, and what a gateway makes of one."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from clawhub.errors import FormatError
from clawhub.fs import read_text
from clawhub.openclaw.config import OpenClaw, lookup, strings
from clawhub.openclaw.discovery import discover, load_skill
from clawhub.openclaw.prompt import utf16_length
from clawhub.openclaw.roots import Root
from clawhub.openclaw.settings import Limits
from clawhub.openclaw.verdict import Reason, SkillStatus
from clawhub.skill.metadata import Metadata, parse_skill

SOURCE = "openclaw-node"
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_MAX_NAME = 64
_MAX_DESCRIPTION = 1024
_MAX_FILE_BYTES = 64 * 1024
_MAX_SKILLS = 64
_MAX_TOTAL_BYTES = 512 * 1024


class NodeSkill(Struct, frozen=True, rename="camel"):
    name: str
    description: str
    location: str
    front_matter: str


class Unpublished(Struct, frozen=True):
    name: str
    path: str
    reason: Reason


class McpServer(Struct, frozen=True, rename="camel"):
    name: str
    transport: str
    state: Literal["ready", "failed", "disabled", "unsupported"]
    tools: tuple[str, ...] = ()
    filtered_out: tuple[str, ...] = ()
    reason: str | None = None


class NodeReport(Struct, frozen=True, rename="camel"):
    """Safe to copy to the gateway: it holds no command line, address, header or variable."""

    id: str
    platform: str
    skills: tuple[NodeSkill, ...] = ()
    unpublished: tuple[Unpublished, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    ollama_models: tuple[str, ...] | None = None
    """None if no Ollama answered."""
    programs: tuple[str, ...] = ()


def read_report(path: Path) -> NodeReport:
    try:
        return msgspec.json.decode(read_text(path), type=NodeReport)
    except msgspec.DecodeError as error:
        hint = "make one on the node with `clawhub node --json`"
        raise FormatError(f"{path} is not a node report: {error}", hint=hint) from error


def published_skills(openclaw: OpenClaw, node: str) -> tuple[list[NodeSkill], list[Unpublished]]:
    """The skills in the managed folder that a node would offer, and the rest."""
    published: list[NodeSkill] = []
    refused: list[Unpublished] = []
    room = _MAX_TOTAL_BYTES
    for skill in _candidates(openclaw.base / "skills"):
        reason = skill.reasons[0] if skill.reasons else _refusal(skill)
        size = 0 if reason else os.path.getsize(skill.location)
        if openclaw.setting("nodeHost.skills.enabled") is False:
            reason = Reason("this node publishes no skills", "set nodeHost.skills.enabled to true")
        elif not reason and (len(published) == _MAX_SKILLS or size > room):
            reason = Reason(f"a node publishes at most {_MAX_SKILLS} skills and 512 KiB")
        if reason or not skill.manifest:
            refused.append(Unpublished(skill.folder.name, skill.location, reason or skill.reasons[0]))
            continue
        room -= size
        location = f"node://{quote(node, safe='!*()' + chr(39))}/skills/{skill.name}/SKILL.md"
        published.append(
            NodeSkill(skill.name, skill.manifest.description, location, skill.manifest.front_matter.block)
        )
    return published, refused


def _candidates(root: Path) -> list[SkillStatus]:
    """Everything that a gateway would come across here. A node reads only real, direct subfolders."""
    direct = [path.parent for path in sorted(root.glob("[!.]*/SKILL.md"))]
    linked = Reason("its folder is a link", "replace the link with a copy")
    skills = []
    for folder in direct:
        skill = load_skill(str(folder), SOURCE, _MAX_FILE_BYTES)
        skills.append(replace(skill, reasons=(linked,)) if folder.is_symlink() else skill)
    known = set(map(os.path.realpath, direct))
    nested = Reason("it is not a direct subfolder of skills/", "move it there")
    for skill in discover([Root(root, SOURCE, "anywhere")], Limits(), [])[0]:
        if os.path.realpath(skill.folder) not in known:
            skills.append(skill if skill.state == "skipped" else replace(skill, reasons=(nested,)))
    return skills


def _refusal(skill: SkillStatus) -> Reason | None:
    assert skill.manifest
    line_of = skill.manifest.front_matter.line_of
    if skill.manifest.field("name") != skill.folder.name:
        return Reason("its `name` is not its folder's", f"write `name: {skill.folder.name}`", line_of("name"))
    if len(skill.name) > _MAX_NAME or not _NAME.fullmatch(skill.name):
        cause = f"its name is not up to {_MAX_NAME} of a-z, 0-9 and single inner dashes"
        return Reason(cause, "rename the skill and its folder", line_of("name"))
    if utf16_length(skill.manifest.description) > _MAX_DESCRIPTION:
        return Reason("its description is over 1,024 characters", "shorten it", line_of("description"))
    return None


def exec_barrier(openclaw: OpenClaw, agent: str, node: NodeReport, sandbox: str) -> Reason | None:
    """Why this agent may not run commands on the node, which hides the node's skills from it."""
    own, shared = lookup(openclaw.agents[agent], "tools", "exec"), openclaw.setting("tools.exec")
    host, security, mode, bound = (
        lookup(own, key) or lookup(shared, key) for key in ("host", "security", "mode", "node")
    )
    if openclaw.setting("gateway.nodes.allowSkills") is False:
        return Reason("the gateway takes no skills from nodes", "set gateway.nodes.allowSkills to true")
    if is_denied(openclaw, "system.run"):
        return Reason("nodes may not run commands", "remove system.run from gateway.nodes.commands.deny")
    if "deny" in (security, mode):
        return Reason("this agent may not run commands", "change `deny` under tools.exec")
    if host != "node" and (host not in (None, "auto") or sandbox == "all"):
        return Reason("this agent may not run commands on a node", "set tools.exec.host to node")
    if bound and bound != node.id:
        return Reason(f"this agent is bound to the node {bound}", "change tools.exec.node")
    return None


def is_denied(openclaw: OpenClaw, command: str) -> bool:
    return command in strings(openclaw.setting("gateway.nodes.commands.deny"))


def hosted_skills(nodes: Sequence[NodeReport], taken: set[str]) -> Iterator[SkillStatus]:
    """The nodes' skills as a gateway has them: without gates, and renamed where a name is `taken`."""
    names = [skill.name for node in nodes for skill in node.skills]
    used = set(taken)
    for node in nodes:
        for skill in node.skills:
            clashes = skill.name in used or names.count(skill.name) > 1
            name = _prefixed(node.id, skill.name, used) if clashes else skill.name
            used.add(name)
            parsed = parse_skill(f"---\n{skill.front_matter}\n---\n".encode(), skill.name)
            manifest = replace(parsed, metadata=Metadata(), problems=())
            yield SkillStatus(name, SOURCE, skill.location, manifest=manifest, key=name, node=node.id)


def _prefixed(node: str, name: str, used: set[str]) -> str:
    prefix = re.sub(r"[^a-z0-9]+", "-", node.lower()).strip("-")[:24].rstrip("-") or "node"
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    candidates = (f"{prefix}-{name}"[: _MAX_NAME - len(suffix)].rstrip("-") + suffix for suffix in suffixes)
    return next(candidate for candidate in candidates if candidate not in used)
