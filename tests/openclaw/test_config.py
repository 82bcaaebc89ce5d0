import pytest

from clawhub.errors import ClawhubError, FormatError
from clawhub.openclaw.config import OpenClaw
from clawhub.openclaw.roots import find_package
from support.cli import write_tree


@pytest.fixture
def openclaw_with(home, work):
    def make(files, **variables):
        write_tree(home, files)
        return OpenClaw({"HOME": str(home), **variables}, work)

    return make


@pytest.mark.parametrize(
    ("files", "variables", "workspace"),
    [
        ({}, {}, None),
        ({".openclaw/workspace/x": ""}, {}, ".openclaw/workspace"),
        ({}, {"OPENCLAW_WORKSPACE_DIR": "rel"}, "work/rel"),
        ({"s/openclaw.json": "{}"}, {"OPENCLAW_STATE_DIR": "~/s"}, "s/workspace"),
        ({".openclaw/openclaw.json": "{}"}, {"OPENCLAW_PROFILE": "dev"}, ".openclaw-dev/workspace"),
        ({".clawdbot/clawdbot.json": "{agent: {workspace: '~/clawd'}}"}, {}, "clawd"),
        ({".openclaw/openclaw.json": "{agents: {list: [{id: 'a', workspace: '~/${W}'}]}}"}, {"W": "w"}, "w"),
        (
            {".openclaw/openclaw.json": "{agents: {entries: {a: {default: true}, b: {workspace: '~'}}}}"},
            {},
            "",
        ),
    ],
)
def test_the_workspace_is_where_openclaw_has_it(openclaw_with, home, files, variables, workspace):
    found = openclaw_with(files, **variables).configured_workspace()

    assert found == (None if workspace is None else home / workspace)


def test_an_unknown_or_unclear_agent_is_answered_with_the_known_ones(openclaw_with, home):
    openclaw = openclaw_with({".openclaw/openclaw.json": "{agents: {entries: {a: {}, Ops: {}}}}"})

    assert openclaw.workspace("OPS") == home / ".openclaw/workspace-ops"
    for ask in (openclaw.configured_workspace, lambda: openclaw.workspace("c")):
        with pytest.raises(ClawhubError) as caught:
            ask()
        assert caught.value.hint.endswith("a, ops")


def test_includes_merge_and_variables_are_substituted(openclaw_with):
    files = {
        ".openclaw/openclaw.json": "\ufeff// mine\r\n{x: {$include: ['d/a.json5', 'd/b.json5'], n: 3,},"
        " env: {vars: {C: 'config', A: 'late'}}}",
        ".openclaw/d/a.json5": "{list: [1], n: 1, text: '${A} ${B} ${C} $${A} ${NONE} ${OPENCLAW_X}'}",
        ".openclaw/d/b.json5": "{list: [2], n: 2}",
        ".openclaw/.env": "A=state\nB=state\n",
        "work/.env": "export A='cwd' # first\nOPENCLAW_X=1\n",
    }

    assert openclaw_with(files).setting("x") == {
        "list": [1, 2],
        "n": 3,
        "text": "cwd state config ${A} ${NONE} ${OPENCLAW_X}",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n  a: 1\n  b: 2\n}", r"openclaw.json:3: not valid JSON5"),
        ("[]", r"openclaw.json:1: .* an object"),
        ("{a:" * 5000, r"nests deeper"),
        ("{\n$include: 'gone.json'}", r"openclaw.json:2: .* no such file"),
        ("{$include: '../outside.json'}", r"outside the config's folder"),
        ("{$include: 'openclaw.json'}", r"cycle"),
        ("{$include: 'broken.json'}", r"broken.json:2: not valid JSON5"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_config_is_an_error_with_its_line(openclaw_with, text, message):
    files = {".openclaw/openclaw.json": text, ".openclaw/broken.json": "{\n!}", "outside.json": "{}"}

    with pytest.raises(FormatError, match=message):
        openclaw_with(files).setting("a")


@pytest.mark.parametrize(
    "launcher",
    [
        None,
        'exec node  "$basedir/../lib/node_modules/openclaw/openclaw.mjs" "$@"',
        'exec "{home}/node/bin/node" "{home}/lib/node_modules/openclaw/dist/entry.js" "$@"',
    ],
)
def test_the_package_is_found_through_a_link_or_a_launcher(openclaw_with, home, launcher):
    package, program = home / "lib/node_modules/openclaw", home / "bin/openclaw"
    write_tree(package, {"package.json": '{"name": "openclaw"}', "openclaw.mjs": ""})
    program.parent.mkdir()
    if launcher:
        program.write_text(f"#!/bin/sh\n{launcher.format(home=home)}\n")
    else:
        program.symlink_to(package / "openclaw.mjs")
    program.chmod(0o755)

    assert (
        find_package(openclaw_with({}, PATH=str(program.parent), OPENCLAW_PATH_BOOTSTRAPPED="1")) == package
    )
