import json

import pytest

from support.registry import LoopbackRegistry, Reply

CODE = {
    "device_code": "d1",
    "user_code": "AB-CD",
    "verification_uri": "https://site.example/cli/device",
    "expires_in": 900,
    "interval": 0.01,
}


def test_a_login_sticks_is_private_and_belongs_to_its_registry(clawhub, registry, environ, home, tmp_path):
    del environ["CLAWHUB_REGISTRY"], environ["CLAWHUB_SITE"]
    assert "@me" in clawhub("login", "--registry", registry.url, "--token", "-", stdin="clh_me\r\n").out
    (stored,) = (home / ".config/clawhub").iterdir()
    assert stored.stat().st_mode & 0o777 == 0o600
    assert json.loads(stored.read_text())["registry"] == registry.url
    assert (clawhub("whoami").out, clawhub("auth", "token").out) == ("me\n", "clh_me\n")
    with LoopbackRegistry(tmp_path / "second") as second:
        assert "not logged in" in clawhub("whoami", "--registry", second.url, code=1).err
        clawhub("auth", "login", "--registry", second.url, "--token", "clh_other")
        assert clawhub("auth", "whoami").out == "other\n"
        clawhub("logout")
        clawhub("token", code=1)
    assert clawhub("whoami", "--registry", registry.url).out == "me\n"


@pytest.mark.parametrize(("token", "code"), [("clh_wrong", 1), ("", 2), ("clh_a\nb", 2)])
def test_a_bad_token_is_neither_kept_nor_shown(clawhub, registry, home, token, code):
    shown = clawhub("login", "--token", token, code=code).err
    assert not token or token not in shown
    assert not (home / ".config").exists()


def test_the_variable_serves_in_ci_and_is_not_stored(clawhub, registry, home):
    assert clawhub("whoami", "--json", env={"CLAWHUB_TOKEN": "clh_me"}).json["handle"] == "me"
    assert not (home / ".config").exists()


@pytest.mark.parametrize(
    ("last", "code", "words"),
    [
        (Reply(200, {"access_token": "clh_me"}), 0, "@me"),
        (Reply(400, {"error": "access_denied"}), 1, "denied"),
        (Reply(400, {"error": "expired_token"}), 1, "expired"),
    ],
)
def test_the_device_flow_waits_for_the_answer(clawhub, registry, last, code, words):
    replies = [
        Reply(200, CODE),
        Reply(428, {"error": "authorization_pending"}),
        Reply(400, {"error": "slow_down", "interval": 0.2}),
        last,
    ]
    registry.intercept = lambda request: replies.pop(0) if "/device/" in request.path else None
    result = clawhub("login", "--no-browser", "--label", "laptop", code=code)
    assert "AB-CD" in result.err and words in result.out + result.err
    assert json.loads(next(each for each in registry.requests if each.body).body)["label"] == "laptop"
    clawhub("token", code=code)


def test_a_registry_without_the_device_flow_or_a_server_says_so(clawhub, registry, work):
    registry.intercept = lambda request: Reply(404)
    assert "--token" in clawhub("login", code=1).err
    assert "is a folder" in clawhub("login", "--registry", work, code=1).err
