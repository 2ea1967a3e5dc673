"""Which paths of a commit need a ruling, how they are put back, and what a prompt shows."""

import subprocess
from types import SimpleNamespace

import pytest

from apps.policy.diffs import without_secret_files
from apps.repos.mirror import Mirror
from apps.runner.git import ISOLATED
from apps.runner.worktree import _DELIVER
from apps.sessions.delivery import _agents_doing, _names
from tests.support.repos import Repo


def test_a_merge_that_drops_the_bases_change_to_ci_is_caught_and_put_back(tmp_path):
    repo = Repo(tmp_path, files={"Jenkinsfile": "old", ".travis.yml": "old"})
    fork, theirs = repo.tip(), repo.commit({"Jenkinsfile": "the base's"})
    repo.git("reset", "--hard", fork)
    ours = repo.commit({".travis.yml": "the branch's"})
    mirror, checkout = Mirror(SimpleNamespace(id="")), SimpleNamespace(commit=ours, merge=theirs)
    mirror.path = tmp_path / ".git"
    (mirror.path / "message").write_text("Merge")

    def guarded(*without):
        command = ["sh", "-ec", _DELIVER, "sh", ours, theirs, *without]
        subprocess.run(command, cwd=tmp_path, env=ISOLATED | {"GIT_DIR": ".git"}, check=True)
        return _agents_doing(mirror, checkout, repo.tip("delivery"))

    assert guarded() == {"Jenkinsfile"}
    repo.write({".travis.yml": "the agent's", "*key.pem": "", "a-key.pem": "", "work": ""})
    assert guarded("Jenkinsfile", ".travis.yml", "*key.pem") == {"a-key.pem"}
    assert repo.read("Jenkinsfile", "delivery") == "the base's"
    assert repo.read(".travis.yml", "delivery") == "the branch's"
    assert "work" in repo.files("delivery")


@pytest.mark.parametrize(
    ("action", "target", "covers"),
    [
        ("file.write", "Jenkinsfile", True),
        ("file.write", "old Jenkinsfile", False),
        ("shell.run", "echo x >./Jenkinsfile", True),
        ("shell.run", "touch examples/Jenkinsfile ../Jenkinsfile", False),
    ],
)
def test_consent_covers_only_the_path_that_was_named(action, target, covers):
    assert _names(SimpleNamespace(action=action, target=target), "Jenkinsfile") is covers


def test_a_prompt_names_a_secret_file_and_does_not_quote_it(tmp_path):
    secrets = {".env": "hunter2\n", "é b/key.pem": "hunter3\n", "id_rsa": "hunter4\n" * 9}
    repo = Repo(tmp_path, files=secrets)
    repo.git("rm", *secrets)
    repo.commit({"moved": secrets["id_rsa"] + "x\n", "z.py": "shown\n"})

    shown = without_secret_files(repo.git("diff", "HEAD~"))

    assert "hunter" not in shown
    assert "diff --git a/.env b/.env\ndeleted file" in shown
    assert "+shown" in shown
