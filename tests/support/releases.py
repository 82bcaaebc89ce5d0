"""Made-up releases, and ways to tamper with how a registry serves them."""

import io
import json
import zipfile

from support.cli import read_tree, skill_md
from support.registry import Reply

LINES = "".join(f"line {number}\n" for number in range(20))


def release(name="notes", first="line 0", **others):
    """A skill whose body is twenty lines. Keyword arguments add Markdown files."""
    body = LINES.replace("line 0", first)
    return {"SKILL.md": skill_md(name, body), **{f"{path}.md": text for path, text in others.items()}}


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def content(folder):
    """A skill's files, less the records."""
    return {
        path: data for path, data in read_tree(folder).items() if not path.startswith((".clawhub", "_meta"))
    }


def zip_of(members):
    """`members` maps a path or a `ZipInfo` to its content."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def answer_with(registry, suffix, reply):
    registry.intercept = lambda request: reply if request.path.endswith(suffix) else None


def alter_json(registry, suffix, change):
    """Let `change` edit the real reply to requests whose path ends in `suffix`."""

    def intercept(request):
        if request.path.endswith(suffix) and (reply := registry.answer(request)).status == 200:
            change(body := json.loads(reply.body))
            return Reply(200, body)
        return None

    registry.intercept = intercept
