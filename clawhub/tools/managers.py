"""Turning a brew, node, uv or go spec into the exact commands that carry it out."""

import os
import re
from pathlib import Path

from msgspec import Struct

from clawhub.errors import ClawhubError, UsageError
from clawhub.skill.installers import InstallSpec
from clawhub.tools.machine import Machine

NODE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
BREW_BIN = "$(brew --prefix)/bin"
"""Stands for a folder that is known only once brew is asked, which planning must not do."""

_NOT_A_FILE = r"(?!.*\.(?i:tgz|tar|tar\.\w+|zip|whl|rb|json)$)"
_BREW_NAME = r"[A-Za-z0-9][A-Za-z0-9@+._-]*"
_CLAUSE = r"(===?|[<>]=?|[~!]=)[A-Za-z0-9.+!]+"
# What OpenClaw lets through still includes file names, and lists of packages.
_ONE_PACKAGE = {
    "brew": rf"{_NOT_A_FILE}({_BREW_NAME}/{_BREW_NAME}/)?{_BREW_NAME}",
    "node": rf"{_NOT_A_FILE}.+",
    "uv": rf"{_NOT_A_FILE}[\w.-]+(\[[\w.,-]+\])?({_CLAUSE}(,{_CLAUSE})*)?",
    "go": r"[\w-]+(\.[\w-]+)+(/\w[\w.~+-]*)*(/\.\.\.)?(@\w[\w.+-]*)?",
}


class Settings(Struct, frozen=True):
    node_manager: str | None = None
    allow_scripts: bool = False
    insist_on_brew: bool = False


class Command(Struct, frozen=True):
    argv: tuple[str, ...]
    env: dict[str, str] = {}


class Recipe(Struct, frozen=True):
    """`bin` is where the last command puts its programs, unless that is brew's own folder."""

    commands: tuple[Command, ...]
    bin: Path | None = None


def recipe_for(spec: InstallSpec, machine: Machine, settings: Settings) -> Recipe:
    """Raises if the spec is unsafe, or cannot be used here."""
    if not re.fullmatch(_ONE_PACKAGE[spec.kind], spec.target):
        raise ClawhubError(f"{spec.target!r} is not the name of one package")
    if spec.kind == "node":
        return _node(spec.target, machine, settings)
    if spec.kind == "brew":
        if obstacle := _brew_obstacle(machine, settings):
            raise ClawhubError(obstacle)
        cask = ["--cask"] if str(spec.raw.get("formula")).strip() != spec.target else []
        return Recipe((Command(("brew", "install", *cask, spec.target)),))
    bootstrap = _bootstrap(spec.kind, machine, settings)
    prefix = _prefix(machine, spec.kind)
    if spec.kind == "uv":
        if spec.raw.get("from", spec.target) != spec.target:
            raise ClawhubError("its `from` names another source than its `package`")
        folders = {"UV_TOOL_DIR": str(prefix / "tools"), "UV_TOOL_BIN_DIR": str(prefix / "bin")}
        return Recipe((*bootstrap, Command(("uv", "tool", "install", spec.target), folders)), prefix / "bin")
    argv = ("go", "install", spec.target if "@" in spec.target else f"{spec.target}@latest")
    if bootstrap:
        return Recipe((*bootstrap, Command(argv, {"GOBIN": BREW_BIN})))
    return Recipe((Command(argv, {"GOBIN": str(prefix / "bin")}),), prefix / "bin")


def run_recipe(recipe: Recipe, machine: Machine, timeout: float) -> str:
    """Run the commands in turn, and return the end of the last one's output."""
    *bootstrap, last = recipe.commands
    env = dict(last.env)
    if bootstrap and not machine.find(last.argv[0]):
        machine.run(bootstrap[0].argv, {}, timeout)
    if env.get("GOBIN") == BREW_BIN:
        prefix = machine.run(("brew", "--prefix"), {}, timeout).rpartition("\n")[2]
        env["GOBIN"] = os.path.join(prefix, "bin")
    if recipe.bin:
        recipe.bin.mkdir(parents=True, exist_ok=True)
        # pnpm refuses to install into a folder that is not on PATH, and the others complain.
        env["PATH"] = os.pathsep.join([*machine.path, str(recipe.bin)])
    return machine.run(last.argv, env, timeout)


def _prefix(machine: Machine, manager: str) -> Path:
    """Each manager installs into a folder of ours, so it needs no sudo and replaces nothing of the user's."""
    return machine.tools / ".managers" / manager


def _node(package: str, machine: Machine, settings: Settings) -> Recipe:
    manager = settings.node_manager or machine.openclaw.setting("skills.install.nodeManager") or "npm"
    if manager not in NODE_MANAGERS:
        raise UsageError(f"the node manager {manager!r} is not one of {', '.join(NODE_MANAGERS)}")
    if not machine.find(manager):
        raise ClawhubError(f"{manager} is not installed")
    prefix = _prefix(machine, manager)
    programs = prefix if (manager, os.name) == ("npm", "nt") else prefix / "bin"
    scripts = [] if settings.allow_scripts else ["--ignore-scripts"]
    env: dict[str, str] = {}
    match manager:
        case "npm":
            arguments = ["install", "-g", *scripts, f"--prefix={prefix}"]
        case "pnpm":
            name = package[0] + package[1:].partition("@")[0]
            arguments = ["add", "-g", *(scripts or [f"--allow-build={name}"])]
            arguments += [f"--global-dir={prefix / 'global'}", f"--config.global-bin-dir={programs}"]
            # Its usual launchers look for the package beside the link that they are called through.
            arguments += ["--config.prefer-symlinked-executables=true"]
        case "yarn":
            arguments = [
                "global",
                "add",
                *scripts,
                f"--prefix={prefix}",
                f"--global-folder={prefix / 'global'}",
            ]
            # `yarn global` forgets the flag, and runs the scripts.
            env = {"YARN_IGNORE_SCRIPTS": "true"} if scripts else {}
        case _:
            arguments = ["add", "-g", *(scripts or ["--trust"])]
            env = {"BUN_INSTALL_GLOBAL_DIR": str(prefix / "global"), "BUN_INSTALL_BIN": str(programs)}
    return Recipe((Command((manager, *arguments, package), env),), programs)


def _bootstrap(manager: str, machine: Machine, settings: Settings) -> tuple[Command, ...]:
    if machine.find(manager):
        return ()
    if obstacle := _brew_obstacle(machine, settings):
        raise ClawhubError(f"{manager} is not installed, and {obstacle}")
    return (Command(("brew", "install", manager)),)


def _brew_obstacle(machine: Machine, settings: Settings) -> str | None:
    if not machine.find("brew"):
        return "brew is not installed"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        return "brew does not run as root"
    if machine.openclaw.setting("skills.install.preferBrew") is False and not settings.insist_on_brew:
        return "brew is turned off by skills.install.preferBrew"
    return None
