"""Time our executable beside the official CLI, in turn, against our own server with an added round trip.

Each run gets a new home and workspace, and its result is checked. The ratio is of median wall times.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from harness import CLAWHUB, DistantServer, User, check_files, make_skill, set_latest, stock, write_files

from clawhub.server.tokens import new_secret

OFFICIAL = Path(os.environ.get("CLAWHUB_PEERS", "/tmp/clawhub-peers")) / "official-clawhub"


class Scene:
    """A registry with skills by `acme` to install, in two versions, and as many by `me` to sync."""

    def __init__(self, server, count, seed):
        self.server, self.token = server, new_secret()
        self.theirs = {slug: [make_skill(slug, r, seed) for r in (0, 1)] for slug in names("skill", count)}
        self.mine = {slug: [make_skill(slug, r, seed) for r in (0, 1)] for slug in names("own", count)}
        for slug, revisions in self.theirs.items():
            stock(server.folder, "acme", slug, revisions)
        for slug, revisions in self.mine.items():
            stock(server.folder, "me", slug, revisions[:1])
        server.site.tokens.add(self.token, "me")

    def release(self, revision):
        set_latest(self.server.folder, "acme", self.theirs, f"1.{revision}.0")
        self.server.site.registry.sweep()


class Trial:
    """One run of one job by one program. Each job prepares, times one command, and checks what it did."""

    def __init__(self, scene, program, scratch, rtt_ms):
        self.scene, self.program, self.rtt_ms = scene, program, rtt_ms
        self.user = User(scratch, scene.server.url)
        self.slugs, self.skills = list(scene.theirs), self.user.work / "skills"
        scene.release(0)

    def list(self):
        self._prepare()
        run = self._timed("list")
        if missing := set(self.slugs) - set(run.output.split()):
            sys.exit(f"wrong result: {self.program} did not list {min(missing)}")
        return run

    def install_one(self):
        return self._checked(self._timed("install", self.slugs[0]), self.slugs[:1])

    def install_many(self):
        return self._checked(self._timed(*self._install_all()), self.slugs)

    def restore(self):
        """The lock and any download cache remain."""
        self._prepare()
        shutil.rmtree(self.skills)
        argv = ["update", "--all"] if self.program == OFFICIAL else ["install"]
        return self._checked(self._timed(*argv), self.slugs)

    def update_none(self):
        self._prepare()
        return self._checked(self._timed("update", "--all"), self.slugs)

    def update_all(self):
        self._prepare()
        self.scene.release(1)
        return self._checked(self._timed("update", "--all"), self.slugs, revision=1)

    def sync_none(self):
        return self._sync(changed=[])

    def sync_changed(self):
        return self._sync(changed=[*self.scene.mine][::10])

    def _sync(self, changed):
        mine, published = self.scene.mine, self.scene.server.folder / "me"
        for slug, revisions in mine.items():
            write_files(self.skills / slug, revisions[slug in changed])
        self.user.run(self.program, "login", "--token", self.scene.token)
        run = self._timed("sync", "--all")
        if sum(path.is_dir() for path in published.glob("*/*")) != len(mine) + len(changed):
            sys.exit(f"wrong result: {self.program} did not publish exactly the changed skills")
        for slug in changed:
            check_files(published / slug / "1.0.1", mine[slug][1])
            shutil.rmtree(published / slug)
            stock(published.parent, "me", slug, mine[slug][:1])
        return run

    def _install_all(self):
        """The official CLI installs one skill a call. Its quickest way to many is to update from a lock."""
        if self.program != OFFICIAL:
            return ["install", *self.slugs]
        entry = {"version": "1.0.0", "installedAt": 1, "ownerHandle": "acme"}
        lock = {"version": 1, "skills": dict.fromkeys(self.slugs, entry)}
        write_files(self.user.work, {".clawhub/lock.json": json.dumps(lock).encode()})
        return ["update", "--all"]

    def _prepare(self):
        self.user.run(self.program, *self._install_all())

    def _timed(self, *argv):
        self.scene.server.set_round_trip(self.rtt_ms)
        run = self.user.run(self.program, *argv)
        self.scene.server.set_round_trip(0)
        return run

    def _checked(self, run, slugs, revision=0):
        for slug in slugs:
            check_files(self.skills / slug, self.scene.theirs[slug][revision])
        return run


JOBS = {name.replace("_", "-"): job for name, job in vars(Trial).items() if not name.startswith("_")}


def names(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"among {', '.join(JOBS)} (default: all)")
    parser.add_argument("--skills", type=int, default=100)
    parser.add_argument("--rtt-ms", type=float, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {min(unknown)}")
    if not OFFICIAL.exists():
        sys.exit(f"{OFFICIAL} is missing: run `.ci/install-peers official`, or set CLAWHUB_PEERS")

    print(f"{options.skills} skills, {options.rtt_ms:g} ms round trip, seed {options.seed}\n")
    print(f"{'job':14}{'ours':>9}{'official':>11}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as scratch, DistantServer(Path(scratch, "registry")) as server:
        scene = Scene(server, options.skills, options.seed)
        for name in options.jobs or JOBS:
            times = {CLAWHUB: [], OFFICIAL: []}
            for program in [*times] * options.runs:
                times[program].append(JOBS[name](Trial(scene, program, scratch, options.rtt_ms)).seconds)
            ours, official = map(statistics.median, times.values())
            print(f"{name:14}{ours:7.2f} s{official:9.2f} s{official / ours:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
