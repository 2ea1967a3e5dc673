"""A mirror whose users are killed, or lose their lock."""

import os

import pytest

from apps.pools.local import this_host
from apps.repos import mirror as mirrors
from apps.repos.models import Repository


@pytest.fixture
def mirror(settings, tmp_path, repo):
    settings.RENSEI_HOME = tmp_path
    (mirror := mirrors.Mirror(Repository())).fetch(repo.path, "main")
    return mirror


@pytest.fixture
def other(repo, mirror):
    """A commit on a branch beside `main`."""
    repo.git("branch", "other")
    return mirror.fetch(repo.path, repo.push_to("other", {"other.txt": "Other work.\n"}))


def test_a_fetch_is_not_handed_the_commit_of_one_that_overlaps_it(mirror, repo, other, monkeypatch):
    git = mirrors.git

    def overtaken(directory, command, *arguments, **options):
        said = git(directory, command, *arguments, **options)
        if command == "fetch":
            monkeypatch.undo()
            assert mirror.fetch(repo.path, "other") == other
        return said

    monkeypatch.setattr(mirrors, "git", overtaken)

    assert mirror.fetch(repo.path, "main") == repo.tip()


def test_the_checkout_of_a_killed_merge_is_swept_once_it_is_old(mirror, repo, other):
    if not (worker := os.fork()):
        mirrors.start_merge = lambda *_: os._exit(0)
        try:
            mirror.merge(repo.tip(), other, message="Merge")
        finally:
            os._exit(1)
    os.waitpid(worker, 0)
    [checkout] = set(mirror.path.parent.iterdir()) - {mirror.path}

    this_host().sweep()
    assert checkout.exists()
    for path in (checkout, mirror.path):
        os.utime(path, (0, 0))
    this_host().sweep()

    assert list(mirror.path.parent.iterdir()) == [mirror.path]
