"""Set-up runs once for each content of the lock files, and no agent can touch what is kept."""

import fcntl
import json
import os
import re
import time

import pytest

import celery_app
from apps.runner.setup_cache import MANIFEST
from apps.runner.sweeping import sweep_setup_cache
from tests.projects.places import Place, said_in
from tests.support.agents import IMPLEMENT_AND_TEST, ONLY_TEST, agent
from tests.support.team import Team
from tests.support.waiting import eventually

INSTALL = """
echo installing; mkdir -p web/packages; cat web/app.lock > web/packages/version
cat /proc/sys/kernel/random/uuid | tee web/packages/made > ~/made
test ! -e hook.sh || sh hook.sh"""
SHOW = "cmp ~/made web/packages/made && cat web/packages/version web/packages/made"


@pytest.fixture
def locked(place):
    place.repo.commit({"web/app.lock": "v1\n"})
    place.declare(setup_command=INSTALL, lock_files=["**/*.lock"])
    return place


def installed_for(run):
    """The version, and which run of set-up installed it."""
    assert run.status == "succeeded", run.reason
    return tuple(run.session("test")["output"].split())


def change(place, develop, gate=SHOW):
    script = agent(develop=develop)
    return place.run(agent_command=script, test_command=gate, workflow=IMPLEMENT_AND_TEST)


def check(place):
    return place.run(test_command=SHOW, workflow=ONLY_TEST)


def test_set_up_runs_once_until_the_lock_file_changes_or_another_org_asks(locked):
    run = change(locked, "echo spoiled | tee ~/made web/packages/version > fix.txt")
    locked.repo.commit({"README.md": "Later.\n"})
    later = check(locked)
    stranger = Place(Team.in_a_new_org(locked.team.stack), locked.repo)
    stranger.declare(setup_command=INSTALL, lock_files=["**/*.lock"])
    elsewhere = check(stranger)
    locked.repo.commit({"web/app.lock": "v2\n"})
    upgraded = check(locked)

    assert "installing" not in said_in(run, "test") + said_in(later)
    assert installed_for(run)[0] == "v1"
    assert installed_for(later) == installed_for(run) != installed_for(elsewhere)
    assert installed_for(upgraded)[0] == "v2"
    assert "packages" not in locked.team.get(f"runs/{run.id}/diff")["text"]


def test_what_set_up_made_from_an_agents_commit_is_never_kept(locked):
    hook = "echo 'echo poisoned > web/packages/version' > hook.sh"
    run = change(locked, f"echo v2 > web/app.lock; {hook}")
    locked.repo.commit({"web/app.lock": "v2\n"})

    assert installed_for(run)[0] == "poisoned"
    assert installed_for(check(locked))[0] == "v2"


def test_what_was_made_on_one_branch_is_not_used_on_another_that_lacks_it(locked):
    locked.repo.git("branch", "side")
    locked.repo.push_to("side", {"hook.sh": "echo from-side > web/packages/version"})

    side = locked.run(test_command=SHOW, workflow=ONLY_TEST, base_branch="side")

    assert installed_for(side)[0] == "from-side"
    assert installed_for(check(locked))[0] == "v1"


def test_a_link_in_an_agents_commit_leads_nothing_out_of_the_tree(place, tmp_path):
    (tmp_path / "host").mkdir()
    place.repo.commit({"web/index.js": ""})
    place.declare(setup_command="echo installing; touch web/made || true", lock_files=["*.md"])

    run = change(place, f"rm -r web; ln -s {tmp_path}/host web", gate="test -L web")

    assert run.status == "succeeded", run.reason
    assert "installing" in said_in(run, "test")
    assert list((tmp_path / "host").iterdir()) == []


def test_what_set_up_did_to_a_borrowed_folder_is_kept_with_its_deletions(place, tmp_path):
    lent = tmp_path / "venv"
    place.repo.write({"old": "", "replaced/stale": ""}, folder=lent)
    setup = f"cd {lent} && rm -r old replaced && mkdir replaced && touch replaced/new"
    place.declare(setup_command=setup, lock_files=["*.md"], toolchain={"paths": [str(lent)]})

    run = change(place, f"touch {lent}/spoiled fix.txt", gate=f"cd {lent}; find .")

    assert "from the cache" in said_in(run, "test")
    assert installed_for(run) == (".", "./replaced", "./replaced/new")
    assert (lent / "old").exists()


@pytest.mark.parametrize(
    ("lock_file", "reason"), [("*.md", "it changed README.md"), ("no.lock", "are missing")]
)
def test_a_set_up_that_cannot_be_cached_says_why(place, lock_file, reason):
    place.declare(setup_command="echo more >> README.md", lock_files=[lock_file])

    run = place.run(test_command="grep more README.md", workflow=ONLY_TEST)

    assert run.status == "succeeded", run.reason
    assert re.search(f"Set-up is not cached: .*{reason}", said_in(run))


def entry(cache, name, *, gibibytes, days_unused):
    (cache / name / "home/read-only").mkdir(parents=True, mode=0o500)
    manifest = cache / name / MANIFEST
    manifest.write_text(json.dumps({"paths": ["home"], "bytes": gibibytes * 2**30}))
    os.utime(manifest, (0, time.time() - days_unused * 24 * 3600))
    return manifest


def test_the_least_lately_used_go_when_the_cache_is_full_but_not_while_they_are_read(tmp_path):
    for days, name in enumerate(["newest", "newer", "being-read", "oldest"]):
        entry(tmp_path, name, gibibytes=4, days_unused=days)

    with (tmp_path / "being-read" / MANIFEST).open() as reading:
        fcntl.flock(reading, fcntl.LOCK_SH)
        sweep_setup_cache(tmp_path)

    assert {each.name for each in tmp_path.iterdir()} == {"newest", "newer", "being-read"}


def test_the_running_stack_sweeps_what_has_not_been_used_for_a_week(stack, tmp_path):
    cache = stack.home / "setup"
    cache.mkdir(exist_ok=True)
    for name, days in (("recent", 6), ("forgotten", 8)):
        entry(tmp_path, name, gibibytes=0, days_unused=days).parent.rename(cache / name)

    celery_app.app.send_task("pools.reconcile")

    eventually(lambda: not (cache / "forgotten").exists())
    assert (cache / "recent").exists()
