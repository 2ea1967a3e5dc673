"""`python -m tests.stack.stored_home`: store this release's home, for later ones to open.

It has a secret, recordings, a retired signing key, a note in memory, a machine, a merged run, and
one that waits for its sign-off. Its keys were made for it and guard nothing.
"""

import socket
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from rensei.backup import archive
from rensei.cli.client import Api
from rensei.home import Home, cache_folder
from tests.support.agents import agent
from tests.support.repos import Repo
from tests.support.stack import Stack

HOMES = Path(__file__).with_name("homes")
OF_THIS_RELEASE = HOMES / f"{version('rensei')}.backup"
REPOSITORY = "https://git.example.invalid/app.git"
SECRET = "a-throwaway-secret"
NEEDS_THE_SECRET = 'test "$(echo $TOKEN | tr a-z A-Z)" = A-THROWAWAY-SECRET'
SAID = "Said before the backup."
NOTED = "Money is in whole cents."


def serve_the_repository(stack, folder):
    """So that no row holds its path."""
    (stack.user_home / ".gitconfig").write_text(f'[url "{folder}"]\ninsteadOf = {REPOSITORY}\n')


def _live_in(stack):
    api = Api.of(Home(stack.home))
    api.post("secrets", name="token", value=SECRET)
    api.post("audit/rotate")
    project = api.post("projects", name="App", slug="app")
    repository = api.post("repositories", project=project["id"], location=REPOSITORY)
    [environment] = api.get_all("environments", project="app")
    api.patch(
        f"environments/{environment['id']}",
        repository=repository["id"],
        test_command=NEEDS_THE_SECRET,
        test_secrets={"TOKEN": "token"},
    )
    api.post("observations", project=project["id"], text=NOTED, is_pinned=True)
    pool = api.post("pools", name="machines", provider="daemon", capacity=1)
    api.post("machines", name="build-1", pool=pool["id"])

    def until_signoff(title, script):
        command = agent(develop=script)
        run = api.post("runs", title=title, repository=REPOSITORY, agent_command=command)
        _settle(stack, run, "waiting")
        return run

    merged = until_signoff("Begin", "echo first > first.txt")
    api.post(f"runs/{merged['id']}/approve")
    _settle(stack, merged, "succeeded")
    until_signoff("Fix it", f"echo {SAID}; echo fixed > fix.txt")
    api.get("audit/checkpoint")
    stack.sql("UPDATE terminal_recording SET expires_at = '2999-01-01'")  # To be read in any year.


def _settle(stack, run, status):
    settled = stack.cli("wait", run["id"], "--json").json()
    assert settled["status"] == status, settled["reason"]


def rewrite(source, target, change=lambda name, content: content, **manifest):
    """A copy with digests that fit. `change` gives each member's content."""
    with source.open("rb") as file, archive.reading(file) as old, archive.writing(target) as new:
        for name in old.manifest.members:
            new.add(name, [change(name, old.read(name))])
        new.seal(old.manifest.model_copy(update=manifest))


def make(folder, target):
    with closing(Stack(folder / "stack", LOGNAME="ada")) as stack:
        serve_the_repository(stack, Repo(folder / "app").make_bare())
        stack.up()
        _live_in(stack)
        made = stack.cli("backup", folder / "made")
        assert made.returncode == 0, made.stderr
    ours = [folder, HOMES.parents[2], sys.prefix, sys.base_prefix, cache_folder(), Path.home()]

    def without_this_machine(name, content):
        if name != "database/audit_entry":
            content = content.replace(bytes(stack.home), b"/var/lib/rensei")
        if name == "database/pools_workarea":
            content = content.replace(f"\t{socket.gethostname()}\t".encode(), b"\thost\t")
        assert not [path for path in ours if f"{path}/".encode() in content], name
        return content

    rewrite(folder / "made", target, without_this_machine)


if __name__ == "__main__":
    if OF_THIS_RELEASE.exists():
        sys.exit(f"{OF_THIS_RELEASE} exists, and stays as it is. Raise the version first.")
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch).resolve(), OF_THIS_RELEASE)
    print(f"{OF_THIS_RELEASE}: {OF_THIS_RELEASE.stat().st_size:,} bytes")
