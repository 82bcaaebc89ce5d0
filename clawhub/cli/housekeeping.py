"""The cache, shell completion and help."""

from typing import TYPE_CHECKING

import click

from clawhub.cli.common import Group, command, dry_run_option, json_option
from clawhub.cli.ui import ui

if TYPE_CHECKING:
    from clawhub.ops.environment import Environment

cache = Group("cache", help="Show or empty the download cache.")


@cache.command("dir")
@json_option
def cache_dir(env: "Environment", as_json: bool) -> None:
    """Print the cache's folder. CLAWHUB_CACHE_DIR moves it."""
    _report(as_json, {"dir": env.cache.root}, str(env.cache.root))


@cache.command("size")
@json_option
def cache_size(env: "Environment", as_json: bool) -> None:
    """Print how much the cache holds."""
    size = env.cache.size()
    _report(as_json, {"bytes": size}, _size_text(size))


@cache.command("clean")
@dry_run_option
@json_option
def cache_clean(env: "Environment", dry_run: bool, as_json: bool) -> None:
    """Empty the cache. Installed skills and backups stay."""
    size = env.cache.size()
    if not dry_run:
        env.cache.clean()
    text = f"{'Would remove' if dry_run else 'Removed'} {_size_text(size)} from {env.cache.root}"
    _report(as_json, {"bytes": size, "dryRun": dry_run}, text)


def _report(in_json: bool, value: object, text: str) -> None:
    if in_json:
        ui.json(value)
    else:
        ui.say(text)


def _size_text(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)


@command(example='eval "$(clawhub completion bash)"\nclawhub completion fish | source')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(env: "Environment", shell: str) -> None:
    """Print the script that gives a shell tab completion."""
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script
    root = click.get_current_context().find_root().command
    click.echo(script(root, {}, "clawhub", "_CLAWHUB_COMPLETE").source())


@command("help")
@click.argument("names", nargs=-1, metavar="[COMMAND]...")
def show_help(env: "Environment", names: tuple[str, ...]) -> None:
    """Show the help of a command."""
    root = click.get_current_context().find_root().command
    root.main([*names, "--help"], prog_name="clawhub", standalone_mode=False)
