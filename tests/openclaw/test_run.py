import json
import signal

import pytest

from support.cli import write_tree
from support.gated import add_skill


@pytest.fixture
def variables(clawhub, configure, work):
    """What a command sees under a config entry, and what we said meanwhile."""
    add_skill(work / "skills", "notes", primaryEnv="NOTES_KEY", requires={"env": ["NOTES_TOKEN"]})

    def run(entry, *, env=None, **config):
        configure(skills={"entries": {"notes": entry, "other": {"env": {"OTHER": "s3cret"}}}}, **config)
        result = clawhub("run", "notes", "--", "env", env=env)
        assert "s3cret" not in result.err
        return dict(line.split("=", 1) for line in result.out.splitlines()), result.err

    return run


def test_env_and_api_key_are_injected_and_what_is_set_wins(variables):
    entry = {"apiKey": "s3cret", "env": {"NOTES_TOKEN": "t", "MODE": "config", "EMPTY": "config"}}

    seen, said = variables(entry, env={"MODE": "shell", "EMPTY": ""})

    assert [seen[name] for name in ("NOTES_KEY", "NOTES_TOKEN", "MODE", "EMPTY")] == [
        "s3cret",
        "t",
        "shell",
        "",
    ]
    assert "OTHER" not in seen
    assert not said


def test_blocked_names_stay_out_and_are_named(variables):
    names = ["LD_PRELOAD", "pythonpath", "GIT_SSH_COMMAND", "GITHUB_TOKEN", "UNDECLARED_API_KEY", "FAL_KEY"]

    seen, said = variables({"env": dict.fromkeys(names, "s3cret")})

    assert "s3cret" not in seen.values()
    assert all(f"{name} is not set" in said for name in names)


@pytest.mark.parametrize(
    "key",
    [
        "${SOURCE}",
        "$SOURCE",
        {"source": "env", "provider": "default", "id": "SOURCE"},
        {"source": "file", "provider": "tree", "id": "/a~1b/0"},
        {"source": "file", "provider": "single", "id": "value"},
    ],
)
def test_secret_refs_from_env_and_file_resolve(variables, home, key):
    files = {
        "tree": json.dumps({"a/b": ["s3cret"]}),
        "single": "s3cret\r\n",
        ".openclaw/.env": "SOURCE=s3cret",
    }
    write_tree(home, files)
    for name in files:
        (home / name).chmod(0o600)
    providers = {
        "tree": {"source": "file", "path": "~/tree"},
        "single": {"source": "file", "path": "~/single", "mode": "singleValue"},
    }

    assert variables({"apiKey": key}, secrets={"providers": providers})[0]["NOTES_KEY"] == "s3cret"


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ({"source": "exec", "provider": "vault", "id": "x"}, "source exec is unsupported"),
        ({"source": "file", "provider": "open", "id": "/x"}, "chmod 600"),
        ("${UNSET}", "UNSET, which is not set"),
    ],
)
def test_a_secret_that_cannot_be_had_is_explained(variables, home, key, cause):
    (write_tree(home, {"open": '{"x": "s3cret"}'}) / "open").chmod(0o644)

    seen, said = variables(
        {"apiKey": key}, secrets={"providers": {"open": {"source": "file", "path": "~/open"}}}
    )

    assert "NOTES_KEY" not in seen
    assert cause in said


def test_the_command_gets_its_words_and_gives_its_exit_code(clawhub, work):
    folder = add_skill(work / "skills", "notes", folder="my notes")
    script = 'printf "%s\\n" "$@"; exit 7'

    result = clawhub("run", "notes", "--", "sh", "-c", script, "sh", "{baseDir}/x", "--json", "$HOME", code=7)

    assert result.out.splitlines() == [f"{folder}/x", "--json", "$HOME"]
    clawhub("run", "notes", "--", "sh", "-c", "kill -PIPE $$", code=-signal.SIGPIPE)
    assert "cannot run absent" in clawhub("run", "notes", "--", "absent", code=127).err
    assert "interpreter" in clawhub("run", "notes", "--", "{baseDir}/SKILL.md", code=126).err
    clawhub("run", "notes", code=2)


def test_a_disabled_skill_gets_no_secrets(clawhub, configure, work):
    add_skill(work / "skills", "notes", primaryEnv="KEY")
    configure(skills={"entries": {"notes": {"enabled": False, "apiKey": "s3cret"}}})

    result = clawhub("run", "notes", "--", "env", code=1)

    assert (result.out, "skills.entries.notes.enabled" in result.err) == ("", True)
