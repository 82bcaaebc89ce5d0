"""An author's folder of skills, and what a registry has been sent from it."""

from support.cli import skill_md, write_tree

# Built in two parts, so that no scanner takes this file for a leak.
LEAKED_TOKEN = "ghp" + "_9fK2mQ7vLp4Rt8Zc1Bn6Hs3Wd5Yg0JaEu2Nq"


def write_skill(work, slug, body="First.\n", front="", files=None):
    return write_tree(work / "skills" / slug, {"SKILL.md": skill_md(slug, body, front), **(files or {})})


def publications(registry):
    return [each for each in registry.requests if (each.method, each.path) == ("POST", "/api/v1/skills")]


def versions(registry, slug, owner="me"):
    return sorted(path.name for path in (registry.folder / owner / slug).glob("*/"))
