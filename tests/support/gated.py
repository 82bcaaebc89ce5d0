"""Skills with gates, for the tests of what OpenClaw loads."""

import json

from support.cli import skill_md, write_tree


def add_skill(root, name, *, folder=None, front="", **gates):
    """Write a skill below `root`. `gates` go under `metadata.openclaw`."""
    metadata = f"metadata: {json.dumps({'openclaw': gates})}\n" if gates else ""
    return write_tree(root / (folder or name), {"SKILL.md": skill_md(name, front=front + metadata)})


def verdicts(result):
    """The state of each skill that OpenClaw lists, from `status --json`."""
    return {verdict["name"]: verdict["state"] for verdict in result.json["verdicts"]}
