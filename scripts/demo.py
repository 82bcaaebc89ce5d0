"""A tour of the main job, from the bundled folder registry into a scratch workspace. No network."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

REGISTRY = Path(__file__).resolve().parents[1] / "fixtures" / "registry"
WORKSPACE = Path(sys.argv[1]).resolve()
ENVIRON = {
    **os.environ,
    "CLAWHUB_REGISTRY": str(REGISTRY),
    "CLAWHUB_WORKDIR": str(WORKSPACE),
    "CLAWHUB_CACHE_DIR": str(WORKSPACE / ".cache"),
}


def clawhub(*args: str) -> None:
    print(f"\n$ clawhub {shlex.join(args)}", flush=True)
    subprocess.run([sys.executable, "-m", "clawhub", *args], env=ENVIRON, check=True)


def comment(text: str) -> None:
    print(f"\n# {text}", end="")


shutil.rmtree(WORKSPACE, ignore_errors=True)
clawhub("install", "weather@1.0.0", "notes>=1,<2", "changelog")
clawhub("outdated")

comment("Edit a skill and give it a .env; both survive the update.")
skill = WORKSPACE / "skills" / "weather"
text = (skill / "SKILL.md").read_text(encoding="utf-8")
(skill / "SKILL.md").write_text(
    text.replace("# Weather\n", "# Weather\n\nI live in Oslo.\n"), encoding="utf-8"
)
(skill / ".env").write_text("UNITS=metric\n")
clawhub("update", "--all")
clawhub("diff", "weather")

comment("Delete two skills; the lock brings them back, checked against its digests.")
for name in ("notes", "changelog"):
    shutil.rmtree(WORKSPACE / "skills" / name)
clawhub("install", "--frozen")
clawhub("list")
