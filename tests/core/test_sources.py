import shutil
import subprocess

import pytest

from clawhub.skill.digest import github_content_hash
from support.cli import read_tree, write_tree
from support.registry import Reply
from support.releases import content, edit, release, zip_of


def assert_restorable(clawhub, skills):
    before = read_tree(skills)
    for flags in (["--offline"], []):
        shutil.rmtree(skills)
        clawhub("install", "--frozen", *flags)
        assert read_tree(skills) == before
        clawhub("cache", "clean")


def test_a_folder_is_installed_without_its_private_files_and_recorded_relative(clawhub, home, skills, lock):
    extras = {".env": "KEY=1", ".gitignore": "*.log", "a.log": "x", "node_modules/a": "x"}
    source = write_tree(home / "my sources" / "技能", release("My Notes") | extras)
    clawhub("install", source)

    assert content(skills / "my-notes").keys() == {"SKILL.md"}
    assert lock()["my-notes"]["source"] == {"kind": "path", "path": "../my sources/技能"}
    assert "already installed" in clawhub("install", source).out
    assert_restorable(clawhub, skills)

    edit(source / "SKILL.md", "line 0", "changed")
    shutil.rmtree(skills)
    assert "other files" in clawhub("install", code=1).err
    assert "Updated my-notes" in clawhub("update", "--all").out
    clawhub("pin", "my-notes")
    edit(source / "SKILL.md", "changed", "again")
    assert "Skipped" in clawhub("update", "--all").out


def test_a_zip_of_a_folder_is_installed_and_frozen(clawhub, work, skills):
    files = {f"notes/{path}": text for path, text in release().items()} | {"__MACOSX/._notes": "x"}
    write_tree(work, {"notes.zip": zip_of(files)})
    clawhub("install", "notes.zip")

    assert content(skills / "notes").keys() == {"SKILL.md"}
    assert clawhub("freeze").out == '[skills]\n"notes" = { source = "./notes.zip" }\n'
    assert_restorable(clawhub, skills)


def test_a_source_and_a_registry_skill_never_replace_each_other(notes, clawhub, work):
    write_tree(work / "src", release())
    clawhub("install", "./src")
    assert "as ./src" in clawhub("install", "notes", "--force", code=1).err
    clawhub("uninstall", "notes", "--yes")
    clawhub("install", "notes")
    assert "as @acme/notes" in clawhub("install", "./src", "--force", code=1).err


def test_git_is_locked_to_the_commit(clawhub, home, skills, lock, work):
    repo = home / "repo"

    def commit(first):
        write_tree(repo / "pack/notes", release(first=first))
        script = "git init -qb main; git add -A; git -c user.name=t -c user.email=t@t.invalid commit -qm x"
        return subprocess.check_output(
            f"{script}; git rev-parse HEAD", shell=True, cwd=repo, text=True
        ).strip()

    first = commit("one")
    url = f"git+{repo.as_uri()}@main#subdirectory=pack/notes"
    write_tree(home, {".gitconfig": "[core]\nautocrlf = true\n"})
    clawhub("install", url)
    second = commit("two")

    assert content(skills / "notes") == {"SKILL.md": release(first="one")["SKILL.md"].encode()}
    assert "already installed" in clawhub("install", url).out
    assert lock()["notes"]["version"] == first
    assert_restorable(clawhub, skills)
    write_tree(work, {"frozen.toml": clawhub("freeze").out})
    clawhub("update", "--all")
    assert lock()["notes"]["version"] == second
    clawhub("install", "-r", "frozen.toml")
    assert lock()["notes"]["version"] == first
    assert "git failed" in clawhub("install", f"git+{repo.as_uri()}@nope", code=1).err


@pytest.mark.parametrize(("command", "code"), [("install", 1), ("update", 2)])
def test_a_failed_git_url_never_shows_its_password(registry, clawhub, command, code):
    result = clawhub(command, f"git+{registry.url.replace('//', '//me:hunter2@')}/repo.git", code=code)
    assert f"git+{registry.url}/repo.git" in result.err
    assert "hunter2" not in result.err


class GitHub:
    """The registry's routes for a skill on GitHub, and GitHub's own, on one loopback server."""

    def __init__(self, registry, environ):
        self.commits, self.tamper = {}, {}
        registry.intercept = self.answer
        environ["CLAWHUB_GITHUB_CODELOAD_BASE_URL"] = f"{registry.url}/codeload"

    def push(self, first):
        self.head = f"{len(self.commits) + 1:040x}"
        files = release(first=first) | {".hidden": "counts too"}
        self.commits[self.head] = {path: text.encode() for path, text in files.items()}

    def answer(self, request):
        if request.path.startswith("/codeload/octo/pack/zip/"):
            assert "authorization" not in request.headers
            files = self.commits[request.path[-40:]] | self.tamper
            return Reply(200, zip_of({f"top/s/notes/{p}": data for p, data in files.items()} | {"top/x": ""}))
        if request.path.endswith("/notes/install"):
            where = {"repo": "octo/pack", "path": "s/notes", "commit": self.head}
            github = where | {"contentHash": github_content_hash(self.commits[self.head])}
            return Reply(200, {"ok": True, "slug": "notes", "installKind": "github", "github": github})
        if request.path.endswith("/skills/notes"):
            return Reply(
                200, {"skill": {"slug": "notes"}, "latestVersion": None, "owner": {"handle": "octo"}}
            )
        return None


@pytest.mark.parametrize("ref", ["notes", "skills-sh:octo/pack/notes"])
def test_a_skill_on_github_is_checked_updated_and_restored(registry, environ, clawhub, skills, lock, ref):
    environ["CLAWHUB_TOKEN"] = "clh_me"
    github = GitHub(registry, environ)
    github.push("one")
    github.tamper = {".hidden": b"swapped"}
    assert "GitHub has other files" in clawhub("install", ref, code=1).err

    github.tamper = {}
    clawhub("install", ref)
    first = github.head
    assert "up to date" in clawhub("update", "--all").out
    github.push("two")
    assert_restorable(clawhub, skills)
    assert (lock()["notes"]["version"], content(skills / "notes")) == (first, github.commits[first])

    edit(skills / "notes/SKILL.md", "line 15", "mine")
    assert "merged" in clawhub("update", "--all").out
    assert lock()["notes"]["version"] == github.head


@pytest.mark.parametrize("ref", ["notes", "skills-sh:octo/pack/notes"])
def test_a_failed_scan_of_a_skill_on_github_fails_the_audit(registry, environ, clawhub, ref):
    GitHub(registry, environ).push("one")
    clawhub("install", ref)
    answer = registry.intercept
    registry.intercept = lambda r: Reply(403, "github_scan_failed") if "/install" in r.path else answer(r)
    assert "suspicious" in clawhub("audit", code=1).out


def test_a_skill_on_github_that_is_found_malicious_is_never_up_to_date(registry, environ, clawhub, skills):
    GitHub(registry, environ).push("one")
    clawhub("install", "notes")
    answer, detail = (
        registry.intercept,
        {"skill": {"slug": "notes"}, "moderation": {"isMalwareBlocked": True}},
    )
    registry.intercept = lambda r: Reply(200, detail) if r.path.endswith("/skills/notes") else answer(r)
    for args in (["update", "--all"], ["outdated"], ["audit"]):
        assert "malicious" in clawhub(*args, code=1).err
    shutil.rmtree(skills)
    assert "malicious" in clawhub("install", code=1).err
    assert not (skills / "notes").exists()
