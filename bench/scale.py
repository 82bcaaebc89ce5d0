"""Time the commands through the executable and through the Python API, as the work grows, with peak memory.

The executable's time is that of the whole process; the API's, of the call after its import.
Left out: commands that are one request or one file whatever the workspace holds, and `serve` (see load.py).
"""

import argparse
import random
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness import (
    CLAWHUB,
    DistantServer,
    User,
    check_files,
    make_skill,
    prose,
    set_latest,
    stock,
    write_files,
)

from clawhub.server.tokens import new_secret

API_CALL = """
import sys, time
from clawhub import Environment, {names}
slugs = sys.argv[1:]
with Environment() as env:
    started = time.perf_counter()
    result = {call}
    print(time.perf_counter() - started)
sys.exit(not getattr(result, "ok", True))
"""


class Story:
    """One user with one set of skills. Its methods are what happens between the timed commands."""

    def __init__(self, server, scratch, skills):
        self.server, self.skills, self.slugs = server, skills, list(skills)
        self.user = User(scratch, server.url)
        self.owner = f"user-{random.randbytes(4).hex()}"
        self.user.environ["CLAWHUB_TOKEN"] = secret = new_secret()
        server.site.tokens.add(secret, self.owner)
        set_latest(server.folder, "acme", skills, "1.0.0")
        server.site.registry.sweep()

    def nothing(self):
        pass

    def lose_folders(self):
        self.expect(0)
        shutil.rmtree(self.user.work / "skills")

    def release(self):
        self.expect(0)
        set_latest(self.server.folder, "acme", self.skills, "1.1.0")

    def expect(self, revision):
        for slug, revisions in self.skills.items():
            check_files(self.user.work / "skills" / slug, revisions[revision])

    def write_own(self):
        for slug, revisions in self.skills.items():
            write_files(self.user.work / "own" / f"my-{slug}", revisions[0])

    def edit_own(self):
        for slug, revisions in self.skills.items():
            check_files(self.server.folder / self.owner / f"my-{slug}" / "1.0.0", revisions[0])
        write_files(self.user.work / "own" / f"my-{self.slugs[0]}", self.skills[self.slugs[0]][1])


class Step(NamedTuple):
    name: str
    command: str
    """`ALL` stands for every slug, `FIRST` for the first, and `URL` for our own server."""
    call: str
    before: Callable[[Story], None] = Story.nothing
    codes: tuple[int, ...] = (0,)


SYNC = "apply_publish(env, plan_sync(env, roots=['own']), yes=True)"
PUBLISH = "apply_publish(env, plan_publish(env, f'own/my-{slugs[0]}'), yes=True)"
STEPS = [
    Step("search", "search report", "search(env, 'report')"),
    Step("explore", "explore", "explore(env)"),
    Step("inspect", "inspect FIRST --files", "inspect(env, slugs[0], files=True)"),
    Step("install", "install ALL", "install(env, slugs)"),
    Step("install again", "install ALL", "install(env, slugs)"),
    Step("restore", "install", "restore(env)", Story.lose_folders),
    Step("list", "list", "installed(env)"),
    Step("freeze", "freeze", "freeze(env)"),
    Step("pin", "pin ALL", "pin(env, slugs)"),
    Step("unpin", "unpin ALL", "unpin(env, slugs)"),
    Step("lock --repair", "lock --repair", "repair_lock(env)"),
    Step("verify", "verify", "verify(env)"),
    Step("audit", "audit", "audit_skills(env)"),
    Step("status", "status", "status(env)"),
    Step("prompt", "prompt", "prompt(env)"),
    Step("run", "run FIRST -- true", "prepare_run(env, slugs[0], ['true'])"),
    Step("node", "node --ollama URL", "check_node(env, ollama=env.location)"),
    Step("tools list", "tools list", "plan_tools(env, skill_folders(env))"),
    Step("mirror", "mirror copy --locked", "mirror(env, 'copy', locked=True)"),
    Step("mirror again", "mirror copy --locked", "mirror(env, 'copy', locked=True)"),
    Step("update, none", "update --all", "update(env)"),
    Step("outdated", "outdated", "outdated(env)", Story.release, codes=(0, 1)),
    Step("diff", "diff FIRST --to 1.1.0", "diff(env, slugs[0], to='1.1.0')"),
    Step("update, all", "update --all", "update(env)"),
    Step("rollback", "rollback", "rollback(env)", lambda story: story.expect(1)),
    Step("uninstall", "uninstall --yes ALL", "uninstall(env, slugs)", lambda s: s.expect(0)),
    Step("lint", "lint own", "lint(env, ['own'])", Story.write_own),
    Step("sync, all", "sync --all --yes --root own", SYNC),
    Step("sync, none", "sync --all --yes --root own", SYNC),
    Step("publish", "publish --yes own/my-FIRST", PUBLISH, Story.edit_own),
]


def through_executable(story, step):
    stand_ins = {"FIRST": story.slugs[0], "ALL": " ".join(story.slugs), "URL": story.server.url}
    words = re.sub("|".join(stand_ins), lambda word: stand_ins[word[0]], step.command).split()
    run = story.user.run(CLAWHUB, *words, codes=step.codes)
    return run.seconds, run.peak_bytes


def through_api(story, step):
    script = API_CALL.format(names=", ".join(re.findall(r"(\w+)\(", step.call)), call=step.call)
    run = story.user.run(sys.executable, "-c", script, *story.slugs)
    return float(run.output), run.peak_bytes


def large_skill(revision):
    """400 files and 40 MB, half of it text and half of it incompressible."""
    rng = random.Random(0)
    text = prose(rng, 100_000)
    files = {f"docs/{number}.md": b"%d\n" % number + text for number in range(199)}
    files |= {f"assets/{number}.bin": rng.randbytes(100_000) for number in range(200)}
    return files | {"SKILL.md": make_skill("large", revision)["SKILL.md"]}


def measure(size):
    if size == "large":
        skills = {"large": [large_skill(0), large_skill(1)]}
    else:
        slugs = [f"skill-{number}" for number in range(int(size))]
        skills = {slug: [make_skill(slug, 0), make_skill(slug, 1)] for slug in slugs}
    with tempfile.TemporaryDirectory() as scratch, DistantServer(Path(scratch, "registry")) as server:
        for slug, revisions in skills.items():
            stock(server.folder, "acme", slug, revisions)
        columns = []
        for way in (through_executable, through_api):
            story, column = Story(server, scratch, skills), []
            for step in STEPS:
                step.before(story)
                seconds, peak_bytes = way(story, step)
                column.append(f"{seconds:9.3f} s{peak_bytes / 1e6:5.0f} MB")
            columns.append(column)
    title = "one large skill" if size == "large" else f"skills: {size}"
    print(f"{title:16}{'executable':>19}{'Python API':>19}")
    for step, *cells in zip(STEPS, *columns, strict=True):
        print(f"{step.name:16}{''.join(cells)}")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sizes", nargs="*", default=["1", "100", "1000", "large"], metavar="SIZE", help="a number, or `large`"
    )
    for size in parser.parse_args().sizes:
        measure(size)


if __name__ == "__main__":
    main()
