"""What a repository keeps elsewhere is named to the agent, and no change to it is lost unsaid."""

import hashlib

import pytest

from tests.support.agents import IMPLEMENT_AND_TEST, ONLY_IMPLEMENT, agent
from tests.support.repos import Repo
from tests.support.swarm import script

TRACKED = "*.bin filter=lfs diff=lfs merge=lfs -text\n"


def pointer_to(content):
    oid = hashlib.sha256(content.encode()).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"


@pytest.fixture
def library(tmp_path, repo):
    files = {"code/a.txt": "a\n", "code/b.txt": "b\n", ".gitignore": "*.o\n"}
    library = Repo(tmp_path / "library", files=files)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    repo.commit({})
    return library


def changed_by(run):
    diff = run.team.get(f"runs/{run.id}/diff")["text"]
    return [line.rpartition(" b/")[2] for line in diff.splitlines() if line.startswith("diff ")]


def said_in(run, node):
    return "".join(each["text"] for each in run.activity(node))


def test_what_is_missing_is_named_to_the_agent_and_where_the_tests_fail(team, repo, library):
    files = {"moved.bin": pointer_to("1"), "fetched.bin": pointer_to("2"), "whole.bin": "3"}
    repo.commit({"data/.gitattributes": TRACKED, **{f"data/{n}": t for n, t in files.items()}})
    develop = """
        tail -n 1 > told.txt; cd data
        mv moved.bin there.bin; printf 2 > fetched.bin; echo more >> whole.bin
    """

    run = team.run(
        repo,
        agent_command=agent(develop=develop),
        test_command="cat lib/code/a.txt",
        workflow=IMPLEMENT_AND_TEST,
    )

    assert run.way == ["implement:passed", "test:failed"]
    assert changed_by(run) == ["data/there.bin", "data/whole.bin", "told.txt"]
    for text in (team.get(f"runs/{run.id}/diff")["text"], said_in(run, "implement"), run.reason):
        assert "These submodules are empty: lib." in text
        assert "are pointers, without their content: data/fetched.bin, data/" in text


def test_changes_that_cannot_be_carried_are_refused_by_name_and_the_rest_is_kept(
    team, repo, library
):
    repo.commit({".gitattributes": TRACKED, "old.bin": pointer_to("1")})
    develop = f"""
        {script('print(tool("write_file", path="lib/code/c.txt", content="c"))')}
        echo changed > lib/code/a.txt; echo new > lib/new.txt; touch lib/code/b.txt lib/built.o
        echo raw > old.bin; echo raw > 'new one.bin'; echo kept > kept.txt
    """
    lent = {"dependencies": [f"{repo}/lib/code", f"{repo}/lib/.gitignore"]}

    run = team.run(
        repo, agent_command=agent(develop=develop), toolchain=lent, workflow=ONLY_IMPLEMENT
    )

    assert run.status == "failed"
    assert "Left out: lib/code/a.txt, lib/new.txt, new one.bin, old.bin. " in run.reason
    assert changed_by(run) == ["kept.txt"]
    assert "empty" not in said_in(run, "implement")
    assert "lib/code/c.txt is in the submodule lib" in said_in(run, "implement")
    assert (repo.path / "lib/code/a.txt").read_text() == "a\n"


@pytest.mark.parametrize(
    ("change", "is_delivered"),
    [("git checkout -q origin/main", True), ("git commit -qm Mine --allow-empty", False)],
)
def test_a_submodule_moves_only_to_a_commit_that_its_own_repository_has(
    team, repo, library, change, is_delivered
):
    library.commit({"code/a.txt": "newer\n"})
    setup = "git -c protocol.file.allow=always submodule update --init && touch lib/by-setup"
    author = "git config user.name A; git config user.email a@example.com"

    run = team.run(
        repo,
        setup_command=setup,
        agent_command=agent(develop=f"touch kept.txt; cd lib; {author}; {change}"),
        toolchain={"paths": [str(library)]},
        workflow=ONLY_IMPLEMENT,
    )

    assert changed_by(run) == (["kept.txt", "lib"] if is_delivered else ["kept.txt"])
    assert ("Left out: lib. " in run.reason) != is_delivered
