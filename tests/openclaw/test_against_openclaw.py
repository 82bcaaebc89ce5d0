"""`status` and `prompt` beside the real OpenClaw, on its own skills and on seeded random machines."""

import json
import os
import random
import socket
from pathlib import Path

import pytest

from clawhub.openclaw.prompt import build_prompt
from clawhub.openclaw.settings import Limits
from clawhub.openclaw.verdict import SkillStatus
from clawhub.skill.metadata import parse_skill
from support.cli import Program, skill_md, write_tree
from support.gated import add_skill

SEEDS = range(40 if os.environ.get("CLAWHUB_LONG_TESTS") else 3)
VECTORS = json.loads((Path(__file__).parents[1] / "skill/frontmatter.json").read_text(encoding="utf-8"))
NAMES = [f"{word}{n}" for word in ("sock", "Mitten", "a-b", "a_b", "écharpe") for n in range(12)]

# Calls one function of OpenClaw's bundle, whose file and export names change with each build.
CALL = """
import fs from "node:fs";
const { dist, prefix, name, calls } = JSON.parse(fs.readFileSync(0, "utf8"));
const files = fs.readdirSync(dist).filter((file) => file.startsWith(prefix));
const modules = await Promise.all(files.map((file) => import(`${dist}/${file}`)));
const target = modules.flatMap(Object.values).find((value) => value?.name === name);
const prompts = [];
for (const args of calls) prompts.push((await target(...args)).prompt);
console.log("\\n" + JSON.stringify(prompts));
"""


@pytest.fixture(autouse=True)
def no_gateway(environ, tmp_path):
    """OpenClaw asks a gateway first. It is given a port of ours on which nothing answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        environ.update(OPENCLAW_GATEWAY_PORT=str(port.getsockname()[1]), TMPDIR=str(tmp_path))
        yield


@pytest.fixture
def prompts_of(openclaw, openclaw_package):
    node = Program(openclaw.path.parent / "node/bin/node", openclaw.cwd, openclaw.environ)

    def call(prefix, name, calls):
        request = {"dist": str(openclaw_package / "dist"), "prefix": prefix, "name": name, "calls": calls}
        return json.loads(
            node("--input-type=module", "-e", CALL, stdin=json.dumps(request)).out.split("\n")[-2]
        )

    return call


def assert_same_list(clawhub, openclaw, *flags):
    theirs, ours = openclaw("skills", "list", "--json", *flags).json, clawhub("status", "--json", *flags).json
    assert [(each["name"], each["description"]) for each in ours["skills"]] == [
        (each["name"], each["description"]) for each in theirs["skills"]
    ]
    assert {key: ours[key] for key in theirs} == theirs
    return ours


def assert_same_prompt(block, characters, theirs):
    assert block == theirs[theirs.find("<available_skills>") :] if block else "<skill>" not in theirs
    assert characters == len(theirs.encode("utf-16-le")) // 2


def test_a_stock_install_lists_and_prompts_the_same(clawhub, openclaw, environ, configure, work, prompts_of):
    environ["PATH"] += f":{openclaw.path.parent}"
    path = configure(logging={"file": str(work / "log")})
    add_skill(work / "skills", "weather")

    ours = assert_same_list(clawhub, openclaw)

    assert {each["source"] for each in ours["skills"]} >= {"openclaw-bundled", "openclaw-extra"}
    assert [each["name"] for each in ours["shadowed"]] == ["weather"]
    options = {"config": json.loads(path.read_text()), "agentId": "main"}
    [theirs] = prompts_of("workspace-skill-prompt-", "buildSkillSnapshot", [[str(work), options]])
    prompt = clawhub("prompt", "--json").json
    assert_same_prompt(prompt["block"], prompt["characters"], theirs)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_machine_lists_the_same(seed, clawhub, openclaw, environ, configure, home, work):
    rng = random.Random(seed)
    roots = [work / "skills", work / ".agents/skills", home / ".agents/skills", home / ".openclaw/skills"]
    roots += [home / "extra1", home / "extra2", home / "pkg/skills", home / "pkg/custodian-skills"]
    roots += [home / ".openclaw/agents/main/agent/workshop-skills"]
    for number in range(150):
        plant(rng, rng.choice(roots), home, number)
    add_skill(home / "extra2", "whole", folder=rng.choice([".", "whole"]))
    write_tree(home, {".openclaw/.env": "FROM_STATE=1\n", "work/.env": "FROM_CWD='1'\nOPENAI_API_KEY=1\n"})
    write_tree(home, {".openclaw/more.json5": "{ browser: { enabled: false }, /* off */ }"})
    environ.update(OPENCLAW_BUNDLED_SKILLS_DIR=str(home / "pkg/skills"), SET="1", BLANK=" ")
    configure(**random_config(rng, home, work))

    assert (
        len(assert_same_list(clawhub, openclaw, "--agent", rng.choice(["main", "main", "ops"]))["skills"]) > 5
    )


def plant(rng, root, home, number):
    name, roll = rng.choice(NAMES), rng.random()
    nesting = rng.choice(
        ["", "", "", "", "@acme/", "a/b/", "skills/c/d/", "1/2/3/4/5/", "1/2/3/4/5/6/", ".x/"]
    )
    folder = root / f"{nesting}{rng.choice('aB_')}{number}"
    text = skill_md(name, front=random_front(rng)).replace("Helps", f"Number {number} helps")
    if roll < 0.15:
        write_tree(folder, {"SKILL.md": rng.choice(VECTORS)["text"]})
    elif roll < 0.3:
        target = write_tree(home / rng.choice(["allowed", "outside"]) / str(number), {"SKILL.md": text})
        link, source = rng.choice([(folder, target)] * 3 + [(folder / "SKILL.md", target / "SKILL.md")])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)
    elif roll < 0.35:
        os.link(write_tree(folder, {"SKILL.md": text}) / "SKILL.md", folder / "twin")
    elif roll < 0.45:
        write_tree(folder, {"SKILL.md": text, ".openclaw/source-origin.json": json.dumps({"slug": NAMES[0]})})
    else:
        write_tree(
            folder, {rng.choice(["SKILL.md"] * 9 + ["skill.md"]): text + "x" * rng.choice([0, 0, 900])}
        )


def random_front(rng):
    def some(*choices):
        return rng.sample(choices, rng.choice([0, 0, 0, 1, 2]))

    gates = {
        "os": some("linux", "darwin", "Linux", "macos", "win32"),
        "always": rng.random() < 0.15,
        "requires": {
            "bins": some("sh", "ls", "absent", "/bin/sh"),
            "anyBins": some("sh", "absent", "gone"),
            "env": some(
                "SET", "BLANK", "KEY", "OWN", "FROM_STATE", "FROM_CWD", "FROM_CONFIG", "OPENAI_API_KEY"
            ),
            "config": some("browser.enabled", "browser.evaluateEnabled", "skills.load", "env.vars.NONE"),
        },
        **rng.choice([{}, {"primaryEnv": "KEY"}, {"skillKey": rng.choice(NAMES)}, {"emoji": "🧦"}]),
    }
    flag = rng.choice(["", "", "user-invocable: no\n", "disable-model-invocation: true\n", "url: x.test\n"])
    key = rng.choice(["openclaw", "openclaw", "clawdbot", "moltbot"])
    return f"{flag}metadata:\n  {json.dumps({key: gates})}\n"


def random_config(rng, home, work):
    entries = [
        {"enabled": False},
        {"apiKey": "secret"},
        {"apiKey": {"source": "env", "provider": "default", "id": "UNSET"}},
        {"env": {"OWN": "${UNSET}", "KEY": " "}},
    ]
    limits = [{}, {"maxSkillsLoadedPerSource": 6}, {"maxCandidatesPerRoot": 7}, {"maxSkillFileBytes": 800}]
    main = {"default": True, **rng.choice([{}, {"skills": rng.sample(NAMES, 30)}])}
    return {
        **rng.choice([{}, {"$include": "more.json5"}]),
        "plugins": {"enabled": False},
        "logging": {"file": str(home / "log")},
        "env": {"vars": {"FROM_CONFIG": "1"}},
        "agents": {
            "defaults": {"workspace": str(work), **rng.choice([{}, {"skills": rng.sample(NAMES, 30)}])},
            "entries": {"main": main, "ops": {}},
        },
        "skills": {
            "allowBundled": rng.sample(NAMES, rng.choice([0, 30])),
            "load": {"extraDirs": ["~/extra1", "../extra2"], "allowSymlinkTargets": ["~/allowed"]},
            "limits": rng.choice(limits),
            "entries": {name: rng.choice(entries) for name in rng.sample(NAMES, 25)},
        },
    }


def test_the_prompt_is_fitted_to_its_limits_in_the_same_way(prompts_of):
    rng, ours, calls = random.Random(1), [], []
    for _ in range(300):
        skills = []
        for name in sorted(f"s{n:02}" for n in range(rng.randint(1, 14))):
            text = "".join(rng.choices(["socks ", "<&'\"> ", "🧦", "\n  ", "袜"], k=rng.randint(0, 90)))
            manifest = parse_skill(f"---\ndescription: {json.dumps(f'A{text}.')}\n---".encode(), name)
            skills.append(SkillStatus(name, "openclaw-workspace", f"/w/{name}/SKILL.md", manifest=manifest))
        most, room = rng.choice([0, 3, 150, 150]), rng.randint(0, rng.choice([900, 6000]))
        ours.append(
            build_prompt(skills, Limits(max_skills_in_prompt=most, max_skills_prompt_chars=room), Path("/h"))
        )
        listed = [
            {"name": s.name, "description": s.manifest.description, "filePath": s.location} for s in skills
        ]
        calls.append([{"skills": listed, "maxSkillsInPrompt": most, "maxSkillsPromptChars": room}])

    for prompt, theirs in zip(
        ours, prompts_of("skill-prompt-limits-", "prepareSkillsForPrompt", calls), strict=True
    ):
        assert_same_prompt(prompt.block, prompt.characters, theirs)
