"""Time `clawhub status --json` beside `openclaw skills list --json`, on the same folders.

Usage: python bench/status.py PATH/TO/openclaw
"""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 5
# The three ways in which published skills write their gates, and none.
METADATA = [
    'metadata: {"openclaw": {"requires": {"bins": ["sh", "tool-N"]}}}\n',
    "metadata:\n  openclaw:\n    primaryEnv: KEY_N\n    requires:\n      env: [KEY_N]\n",
    'metadata:\n  {\n    "openclaw": { "os": ["linux"], "requires": { "bins": ["sh"], }, },\n  }\n',
    "",
]


def make_home(home: Path, count: int) -> None:
    for number in range(count):
        folder = home / f".openclaw/workspace/skills/skill-{number}"
        folder.mkdir(parents=True)
        metadata = METADATA[number % len(METADATA)].replace("_N", f"_{number}").replace("-N", f"-{number}")
        front = f"name: {folder.name}\ndescription: Does job {number} whenever it is asked to.\n{metadata}"
        (folder / "SKILL.md").write_text(f"---\n{front}---\n\n" + "Some instructions.\n" * 200)
    limits = {"maxCandidatesPerRoot": 2000, "maxSkillsLoadedPerSource": 2000}
    config = {"skills": {"limits": limits}, "logging": {"file": str(home / "log")}}
    (home / ".openclaw/openclaw.json").write_text(json.dumps(config))


def timed(argv: list[str], environ: dict[str, str]) -> tuple[float, object]:
    start = time.perf_counter()
    result = subprocess.run(argv, env=environ, cwd=environ["HOME"], capture_output=True, check=True)
    return time.perf_counter() - start, json.loads(result.stdout)["skills"]


def race(openclaw: Path, count: int) -> str:
    ours = [str(Path(sys.executable).with_name("clawhub")), "status", "--json"]
    theirs = [str(openclaw), "skills", "list", "--json"]
    # OpenClaw asks a gateway first. It is given a port of ours on which nothing answers.
    with tempfile.TemporaryDirectory() as home, socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        make_home(Path(home), count)
        environ = {"HOME": home, "TMPDIR": home, "PATH": f"{openclaw.parent}:/usr/bin:/bin"}
        environ |= {"OPENCLAW_GATEWAY_PORT": str(port.getsockname()[1]), "OPENCLAW_PATH_BOOTSTRAPPED": "1"}
        _warm_up, *pairs = [(timed(ours, environ), timed(theirs, environ)) for _ in range(RUNS + 1)]
    if any(our_list != their_list for (_, our_list), (_, their_list) in pairs):
        sys.exit("the two lists differ")
    us, them = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    return f"{count:>5} skills: clawhub {us:.3f} s, openclaw {them:.2f} s, {them / us:.1f}x"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for size in (100, 1000):
        print(race(Path(sys.argv[1]).absolute(), size))
