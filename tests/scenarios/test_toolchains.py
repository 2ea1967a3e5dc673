"""Ticket to merge: a test command that works in the user's shell works in the sandbox."""

import os
import subprocess
import sys

import pytest

from tests.support.agents import IMPLEMENT_AND_TEST, ONLY_TEST, agent, python
from tests.support.repos import Repo


def make_virtualenv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    shell = {"PATH": f"{folder}/bin:{os.defpath}", "VIRTUAL_ENV": str(folder)}
    return next(folder.glob("lib/*/site-packages")), shell


def run_in_shell(team, repo, shell, *flags, workflow=ONLY_TEST):
    flags = ["--repo", repo, "--workflow", "-", "--json", *flags]
    return team.cli("run", "Fix it", *flags, env=shell, stdin=workflow).json()


@pytest.mark.parametrize("place", ["app/.venv", "elsewhere"])
def test_an_editable_install_leads_to_the_delivered_commit(team, tmp_path, place):
    files = {"src/calc.py": "ANSWER = 41\n", ".gitignore": ".venv/\n"}
    repo = Repo(tmp_path / "app", files=files)
    packages, shell = make_virtualenv(tmp_path / place)
    (packages / "calc.pth").write_text(f"{repo.path}/src\n")
    (packages / "dependency.py").write_text("WANTED = 42\n")
    gate = "python -c 'import calc, dependency; assert calc.ANSWER == dependency.WANTED'"
    fix = ["--agent-command", agent(develop="echo 'ANSWER = 42' > src/calc.py")]

    fixed = run_in_shell(team, repo, shell, "--test", gate, *fix, workflow=IMPLEMENT_AND_TEST)
    repo.write({"src/calc.py": "ANSWER = 42\n"})
    only_in_the_checkout = run_in_shell(team, repo, shell, "--test", gate)

    assert fixed["status"] == "succeeded", fixed["reason"]
    assert "AssertionError" in only_in_the_checkout["reason"]


def test_dependencies_in_an_ignored_folder_are_there_and_other_ignored_files_are_not(team, repo):
    repo.commit({".gitignore": "node_modules/\n.env\nbuild/\n"})
    repo.write({"node_modules/a/index.js": "", ".env": "KEY=1", "build/stale": "", "draft": ""})
    gate = "test -f node_modules/a/index.js && ! test -e .env -o -e build -o -e draft"

    run = run_in_shell(team, repo, {}, "--test", f"{gate} && (rm -rf node_modules/a; true)")

    assert run["status"] == "succeeded", run["reason"]
    assert (repo.path / "node_modules/a/index.js").exists()


def test_a_version_manager_works_and_the_rest_of_the_home_stays_out(team, repo, tmp_path):
    home = tmp_path / "home"
    programs = {
        ".pyenv/shims/tool": 'exec "$HOME/.pyenv/versions/1.0/bin/tool"',
        ".pyenv/versions/1.0/bin/tool": "echo from pyenv",
        ".nvm/versions/node/v22/lib/cli.js": "echo from nvm",
        ".cargo/bin/cargo": "echo from cargo",
        ".cargo/credentials.toml": "",
        ".ssh/id_ed25519": "",
    }
    repo.write({name: f"#!/bin/sh\n{text}\n" for name, text in programs.items()}, folder=home)
    for name in programs:
        (home / name).chmod(0o755)
    node = home / ".nvm/versions/node/v22/bin"
    node.mkdir()
    (node / "npm").symlink_to("../lib/cli.js")
    path = f"{home}/.pyenv/shims:{node}:{home}/.cargo/bin:{os.defpath}"
    hidden = 'test ! -e ~/.ssh -a ! -e ~/.cargo/credentials.toml -a -z "$DEPLOY_TOKEN"'
    gate = f"tool && npm && cargo && {hidden} && ! touch ~/.pyenv/shims/new"
    shell = {"HOME": str(home), "PATH": path, "DEPLOY_TOKEN": "t"}

    run = run_in_shell(team, repo, shell, "--test", gate)

    assert run["status"] == "succeeded", run["reason"]


def test_mount_and_env_lend_what_is_not_found_by_itself(team, repo, tmp_path):
    (tmp_path / "fixtures.csv").write_text("1,2\n")
    flags = ["--mount", tmp_path / "fixtures.csv", "--env", "MODE=ci", "--env", "FROM_SHELL"]
    gate = f'test -s {tmp_path}/fixtures.csv -a "$MODE $FROM_SHELL" = "ci yes"'

    run = run_in_shell(team, repo, {"FROM_SHELL": "yes"}, "--test", gate, *flags)

    assert run["status"] == "succeeded", run["reason"]


def fetch(url):
    return python(f"import urllib.request as u; print(u.urlopen('{url}').read())")


def test_set_up_reaches_the_users_registry_and_nothing_else(team, repo, serve):
    registry, elsewhere = serve(), serve()
    setup = f"{fetch(registry.url + '/simple/')} && ! {fetch(elsewhere.url)}"
    gate = f"! no_proxy= {fetch(registry.url + '/later')}"
    shell = {"PIP_INDEX_URL": f"{registry.url}/simple/"}

    run = run_in_shell(team, repo, shell, "--setup", setup, "--test", gate)

    assert run["status"] == "succeeded", run["reason"]
    assert [request.path for request in registry.requests] == ["/simple/"]
    assert elsewhere.requests == []
    rulings = [entry["type"] for entry in team.chain("ruling.allowed", "ruling.denied")]
    assert rulings == ["ruling.allowed", "ruling.denied", "ruling.denied"]


def test_what_set_up_installs_is_used_but_never_delivered_or_left_on_the_host(team, repo, tmp_path):
    packages, shell = make_virtualenv(tmp_path / "venv")
    setup = f"echo 'x = 1' > {packages}/installed.py; mkdir -p app.egg-info; touch app.egg-info/x"
    flags = ["--setup", setup, "--test", "python -c 'import installed'", "--agent-command", agent()]

    run = run_in_shell(team, repo, shell, *flags, workflow=IMPLEMENT_AND_TEST)

    assert run["status"] == "succeeded", run["reason"]
    assert "egg-info" not in team.get(f"runs/{run['id']}/diff")["text"]
    assert not (packages / "installed.py").exists()


def test_an_importable_folder_lends_what_was_built_and_none_of_its_secrets(team, tmp_path):
    ignored = ".env\nlocal_settings.py\n_version.py\n"
    repo = Repo(tmp_path / "app", files={"pkg/__init__.py": "", ".gitignore": ignored})
    private = [".env", "local_settings.py", "pkg/.env", "pkg/local_settings.py"]
    repo.write(dict.fromkeys([*private, "pkg/_version.py"], ""))
    packages, shell = make_virtualenv(tmp_path / "venv")
    (packages / "pkg.pth").write_text(f"{repo}\n")
    absent = " && ".join(f"test ! -e {name}" for name in private)
    gate = f"source $VIRTUAL_ENV/bin/activate && python -c 'import pkg._version' && {absent}"

    run = run_in_shell(team, repo, shell | {"PYTHONPATH": str(repo)}, "--test", gate)

    assert run["status"] == "succeeded", run["reason"]


def test_tags_submodules_and_an_uncommitted_agent_script_are_there(team, repo, tmp_path):
    library = Repo(tmp_path / "library", files={"code/a.txt": "a\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    repo.commit({})
    repo.git("tag", "-a", "v1.2", "-m", "A release")
    repo.write({"agent.sh": agent(develop="git status --short && touch made")})
    gate = "git describe | grep v1.2 && test -e lib/code/a.txt"
    flags = ["--test", gate, "--agent-command", f"sh {repo}/agent.sh"]

    run = run_in_shell(team, repo, {}, *flags, workflow=IMPLEMENT_AND_TEST)

    assert run["status"] == "succeeded", run["reason"]
    assert team.get(f"runs/{run['id']}/diff")["text"].count("diff --git") == 1
