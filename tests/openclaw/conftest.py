import json

import pytest


@pytest.fixture
def configure(home, work):
    """Write OpenClaw's config, with `work` as the workspace unless the config has its own agents."""

    def write(**config):
        config.setdefault("agents", {"defaults": {"workspace": str(work)}})
        path = home / ".openclaw/openclaw.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(config, indent=2))
        return path

    return write


@pytest.fixture(autouse=True)
def only_the_given_path(environ):
    """Keeps whatever is in /usr/local/bin, OpenClaw included, out of the results."""
    environ["OPENCLAW_PATH_BOOTSTRAPPED"] = "1"
