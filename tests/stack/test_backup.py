"""Every stored home opens and its work goes on. A backup that cannot be trusted is refused."""

import io
import json
import stat
from contextlib import closing
from uuid import uuid4
from zipfile import ZipFile

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Problem
from rensei.backup import archive
from rensei.backup.restoring import restore
from rensei.backup.saving import back_up
from rensei.home import Home
from tests.stack.stored_home import (
    HOMES,
    NOTED,
    OF_THIS_RELEASE,
    SAID,
    rewrite,
    serve_the_repository,
)
from tests.support.agents import IMPLEMENT_AND_TEST
from tests.support.repos import Repo
from tests.support.stack import Stack
from tests.support.team import Run, Team

STORED = sorted(HOMES.glob("*.backup"))
A_BACKUP = STORED[0]


def restore_into(stack, file, **options):
    outcome = stack.cli("restore", file, "--json", **options)
    assert outcome.returncode == 0, outcome
    restored = outcome.json()
    assert restored["tables_left_out"] == []
    assert [(each["org"], each["fault"]) for each in restored["chains"]] == [("default", "")]
    return restored


def verified(stack, folder):
    for part in ("keys", "checkpoint", "export"):
        (folder / part).write_text(stack.cli("audit", part).stdout)
    flags = ["--keys", folder / "keys", "--checkpoint", folder / "checkpoint"]
    return stack.cli("verify", folder / "export", *flags).returncode == 0


def what_is_in(home):
    return {path.name for path in home.glob("*")} - {"logs", "stack.lock"}


@pytest.fixture(scope="module", params=STORED, ids=lambda path: path.stem)
def opened(request, tmp_path_factory):
    """Two tests share its start. The second stops it."""
    with closing(Stack(tmp_path_factory.mktemp("opened"))) as stack:
        restore_into(stack, request.param)
        serve_the_repository(stack, stack.user_home / "app.git")
        stack.up()
        yield Team(stack, stack.owner_key)


@pytest.fixture
def outside(stack):
    """An empty database, whose owner has another name than that of the embedded one."""
    name, url = f"restored_{uuid4().hex}", stack.state["settings"]["DATABASE_URL"]
    password = json.loads((stack.home / "secrets.json").read_text())["superuser_password"]
    with psycopg.connect(url, user="postgres", password=password, autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE {name} LOGIN CREATEROLE PASSWORD 'throwaway'")
        superuser.execute(f"CREATE DATABASE {name} OWNER {name}")
    return f"postgresql://{name}:throwaway@{url.rpartition('@')[2].rpartition('/')[0]}/{name}"


def test_this_release_has_a_stored_home():
    assert OF_THIS_RELEASE in STORED, "Make it with `python -m tests.stack.stored_home`."


def test_a_stored_home_opens_whole_and_its_waiting_run_merges(opened, tmp_path):
    stack, (run, merged) = opened.stack, (Run(opened, each) for each in opened.all("runs")[-2:])
    run.refresh()
    # The repository as the run left it, and then a commit that has the tests run again.
    origin = Repo(stack.user_home / "app").make_bare()
    branches = [f"+{run.base_sha}:refs/heads/main", f"{run.head_sha}:refs/heads/{run.branch}"]
    [mirror] = stack.home.glob("mirrors/*.git")
    origin.git("push", "-q", origin, *branches, cwd=mirror)
    origin.push_to("main", {"later.txt": "later\n"})
    uses_of_the_secret = len(opened.chain("secret.used"))

    assert (run.status, merged.status) == ("waiting", "succeeded")
    assert NOTED in [each["text"] for each in opened.all("observations")]
    assert [each["name"] for each in opened.all("machines")] == ["build-1"]
    (tmp_path / "receipt").write_text(opened.http.get(f"runs/{merged.id}/receipt/").text)
    assert SAID in stack.cli("cast", run.session("implement")["id"]).stdout
    assert run.approve().settle().status == "succeeded", run
    assert origin.files() == ["README.md", "first.txt", "fix.txt", "later.txt"]
    assert len(opened.chain("secret.used")) > uses_of_the_secret
    assert verified(stack, tmp_path)
    assert stack.cli("verify", tmp_path / "receipt", "--keys", tmp_path / "keys").returncode == 0


def test_a_running_stack_moves_to_an_outside_database_and_its_runs_go_on(
    opened, new_stack, outside, repo, latch, tmp_path
):
    old, file = opened.stack, tmp_path / "rensei.backup"
    waiting = opened.run_until_signoff(repo)
    at_work = opened.start(
        repo,
        test_command=latch.hold(),
        toolchain=latch.toolchain,
        workflow=IMPLEMENT_AND_TEST,
    ).until_held("test")

    saved = old.cli("backup", file, "--json").json()

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert (saved["holds_encryption_key"], saved["recordings_elsewhere"]) == (True, 0)
    assert "add --overwrite" in old.cli("backup", file).complaint
    assert "is not empty" in old.cli("restore", file).complaint
    old.close()
    assert old.cli("backup", tmp_path / "stopped").returncode == 0
    assert not old.cli("status", "--json").json()["processes"]

    new = new_stack(DATABASE_URL=outside)
    restore_into(new, file)
    assert "has tables" in new_stack("third", DATABASE_URL=outside).cli("restore", file).complaint
    new.up()
    latch.release()
    team = Team(new, new.owner_key)
    waiting, at_work = Run(team, waiting.fields), Run(team, at_work.fields)

    assert at_work.branch not in repo.branches()  # Its commit was only ever in the mirror.
    assert at_work.settle().status == "succeeded", at_work
    assert [(each["state"], each["reason"]) for each in at_work.sessions("test")] == [
        ("crashed", "Rensei was restored from a backup."),
        ("passed", ""),
    ]
    assert waiting.approve().settle().status == "succeeded", waiting
    assert "fix.txt" in repo.files()
    assert team.chain("backup.restored")[-1]["data"]["made_at"] == saved["made_at"]
    assert verified(new, tmp_path)
    assert new.cli("backup", file, "--overwrite", "--json").json()["recordings"] > 0


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def refusal_of(content, home):
    with pytest.raises(Problem) as refused:
        restore(home, io.BytesIO(content))
    assert not home.path.exists()
    return refused.value


def with_members(members, **manifest):
    """The stored backup, with members added or replaced and its manifest changed."""
    with ZipFile(A_BACKUP) as source, ZipFile(copy := io.BytesIO(), "w") as target:
        held = {name: source.read(name) for name in source.namelist()} | members
        held[archive.MANIFEST] = json.dumps(json.loads(held[archive.MANIFEST]) | manifest)
        for name, content in held.items():
            if content is not None:
                target.writestr(name, content)
    return copy.getvalue()


@pytest.mark.parametrize(
    ("members", "manifest", "said"),
    [
        ({"api-key": "another"}, {}, "api-key does not match its digest"),
        ({"database/orgs_org": None}, {}, "database/orgs_org is missing"),
        ({"recordings/unlisted": ""}, {}, "more than its manifest lists"),
        ({"recordings/../../escaped": ""}, {}, "has no place in a home"),
        ({"/recordings/absolute": ""}, {}, "has no place in a home"),
        ({"mirrors/../pack": ""}, {}, "has no place in a home"),
        ({"mirrors/a.git/config": ""}, {}, "has no place in a home"),
        ({}, {"format": 2, "release": "9.0", "database": None}, "a newer Rensei (9.0)"),
        ({}, {"kind": "other"}, "is not Rensei's"),
        ({}, {"key_name": "rensei-another"}, "Its secrets would not open"),
    ],
)
def test_a_backup_that_cannot_be_trusted_is_refused_by_its_fault(home, members, manifest, said):
    assert said in refusal_of(with_members(members, **manifest), home).message


@given(st.integers(0, A_BACKUP.stat().st_size - 1), st.integers(0, 7))
def test_no_cut_and_no_flipped_bit_changes_what_is_read_unnoticed(place, bit):
    def read(content):
        try:
            with archive.reading(io.BytesIO(content)) as backup:
                return backup.manifest
        except Problem as problem:
            return problem.code

    whole = A_BACKUP.read_bytes()
    flipped = whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :]

    assert read(whole[:place]) == "damaged_backup"
    assert read(flipped) in ("damaged_backup", read(whole))


def test_a_restore_that_fails_late_leaves_nothing_and_one_that_was_killed_is_run_again(
    new_stack, outside, tmp_path
):
    def orphaning(name, content):
        return b"" if name == "database/orgs_org" else content

    def forging(name, content):
        is_the_chain = name == "database/audit_entry"
        return content.replace(b"\tsecret.used\t", b"\tforged\t") if is_the_chain else content

    with A_BACKUP.open("rb") as file, archive.reading(file) as backup:
        later = backup.manifest.database.model_copy(update={"migrations": [("orgs", "9999_later")]})
    rewrite(A_BACKUP, tmp_path / "later", database=later)
    rewrite(A_BACKUP, tmp_path / "orphans", orphaning)
    rewrite(A_BACKUP, tmp_path / "forged", forging)
    stack = new_stack(DATABASE_URL=outside)

    assert "from a newer Rensei" in stack.cli("restore", tmp_path / "later").complaint
    assert "violates foreign key" in stack.cli("restore", tmp_path / "orphans").complaint
    assert what_is_in(stack.home) == set()

    for name in ("restoring", "secrets.json"):
        (stack.home / name).touch()
    assert "has not finished" in stack.cli("up", "--detach", "--port", "0").stderr
    forged = stack.cli("restore", tmp_path / "forged")
    assert (forged.returncode, "is broken" in forged.stdout) == (1, True), forged


def test_a_backup_that_fails_leaves_the_last_one_as_it_was(home, tmp_path):
    (file := tmp_path / "rensei.backup").write_text("the last one")

    with pytest.raises(Problem, match="holds no data"):
        back_up(home, file)

    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(file, "the last one")]
