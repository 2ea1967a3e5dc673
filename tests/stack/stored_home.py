"""`python -m tests.stack.stored_home`: store this release's home, for later ones to open.

It has a secret, recordings, a retired signing key, and a run that waits for its sign-off. Its keys
were made for it and guard nothing. Once a release is out, its file is never made again.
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
REPOSITORY = "https://git.example.invalid/app.git"
SECRET = "a-throwaway-secret"
NEEDS_THE_SECRET = 'test "$(echo $TOKEN | tr a-z A-Z)" = A-THROWAWAY-SECRET'
SAID = "Said before the backup."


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
    command = agent(develop=f"echo {SAID}; echo fixed > fix.txt")
    run = api.post("runs", title="Fix it", repository=REPOSITORY, agent_command=command)
    waiting = stack.cli("wait", run["id"], "--json").json()
    assert waiting["status"] == "waiting", waiting["reason"]
    api.get("audit/checkpoint")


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
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch).resolve(), stored := HOMES / f"{version('rensei')}.backup")
    print(f"{stored}: {stored.stat().st_size:,} bytes")
