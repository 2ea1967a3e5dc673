from tests.support.agents import verdict
from tests.support.repos import Repo
from tests.support.swarm import Coordinator


def test_a_childs_commit_comes_into_a_clone_and_overwrites_nothing(
    team, project, repo, laptop, lead, tmp_path
):
    repo.git("clone", "-q", repo, clone := tmp_path / "clone")
    child = lead.dispatch("writer", f"echo theirs > a; {verdict('passed')}", test=False)["handle"]
    elsewhere = Repo(tmp_path / "elsewhere", files={"other": "project"})
    repo.git("switch", "-qc", "swarm/writer", cwd=clone)
    mine = repo.commit({"a": "mine"}, folder=clone)
    commit = lead.ended("writer")["commit"]

    def fetch(*flags, cwd=clone):
        return laptop.rensei("coordinator", "fetch", child, *flags, cwd=cwd)

    assert "lacks" in fetch(cwd=elsewhere.path).complaint
    assert "--branch" in fetch().complaint
    assert fetch("--branch", "theirs", "--json").json()["commit"] == commit
    assert repo.git("rev-parse", "swarm/writer", "theirs", cwd=clone).split() == [mine, commit]
    assert fetch(cwd=repo.path).returncode == 0
    assert repo.read("a", "swarm/writer") == "theirs"

    def bundle_for(key):
        headers = {"Authorization": f"Bearer {key}"}
        route = f"{team.stack.url}/coordinator/v1/bundle"
        return team.http.post(route, json={"agent": child}, headers=headers)

    assert bundle_for(Coordinator(team, project, "stranger").key).status_code == 404
    assert bundle_for(team.key).status_code == 401
    team.post("policies", text='forbid (principal, action == Action::"mcp.call", resource);')
    assert bundle_for(lead.key).json()["code"] == "denied"


def test_a_child_whose_branch_is_named_main_does_not_move_yours(repo, laptop, lead, tmp_path):
    repo.git("clone", "-q", repo, clone := tmp_path / "clone")
    repo.git("switch", "-qc", "feature", cwd=clone)
    lead.dispatch("writer", f"touch a; {verdict('passed')}", branch="main", test=False)

    fetched = laptop.rensei("coordinator", "fetch", lead.ended("writer")["handle"], cwd=clone)

    assert "--branch" in fetched.complaint
    assert repo.git("rev-list", "feature..main", cwd=clone) == ""
