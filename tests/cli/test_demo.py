import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.browser import Browser
from tests.support.repos import Repo
from tests.support.team import Run, Team

CHECKOUT = Path(__file__).parents[2]
UV = shutil.which("uv", path=Path(sys.executable).parent) or "uv"


def test_the_demo_fails_its_gate_once_and_merges_when_a_person_follows_the_link(stack, model):
    keys = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "RENSEI_MODEL_KEY"], model.key)
    elsewhere = dict.fromkeys(["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"], model.url)
    owner = Team(stack, stack.owner_key)

    outcome = stack.cli("demo", "--json", env=keys | elsewhere)

    run = Run(owner, outcome.json())
    assert "only the model is scripted" in outcome.stderr
    assert "rensei demo --swarm" in outcome.stderr
    assert run.way[:5] == [
        "plan:passed",
        "implement:passed",
        "test:failed",
        "implement:passed",
        "test:passed",
    ]
    assert (model.requests, owner.all("secrets")) == ([], [])
    browser = Browser(stack.url)
    assert "Approve" in browser.get(re.search(r"http\S+/sign-in/\S+", outcome.stderr)[0]).text
    browser.submit(f"/runs/{run.id}/decide", decision="approve", commit=run.head_sha)
    assert run.settle().status == "succeeded"


def uv(*arguments):
    done = subprocess.run([UV, "--quiet", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def snapshot(folder):
    """A repository of the checkout as it is now, committed or not."""
    copy = Repo(folder)
    listed = copy.git("ls-files", "-co", "--exclude-standard", cwd=CHECKOUT).splitlines()
    copy.commit(
        {name: (CHECKOUT / name).read_bytes() for name in listed if (CHECKOUT / name).exists()}
    )
    return copy


def lend_bytecode(venv):
    """Compiling the dependencies would be most of the test. Python ignores any that is stale."""
    ours = Path(sysconfig.get_path("purelib"))
    theirs = venv / ours.relative_to(sys.prefix)
    for folder in ours.rglob("__pycache__"):
        copy = theirs / folder.relative_to(ours)
        if copy.parent.is_dir() and not copy.exists():
            shutil.copytree(folder, copy, copy_function=shutil.copyfile)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Both ways of installing use it, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("venv")
    uv("venv", "--python", sys.executable, folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_the_demo_merges(new_stack, tmp_path, venv, source):
    copy = snapshot(tmp_path / "source")
    package = f"git+file://{copy}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, copy)
        [package] = tmp_path.glob("*.whl")
    uv("pip", "uninstall", "--python", venv, "rensei")
    uv("pip", "install", "--python", venv, "--constraints", CHECKOUT / "requirements.txt", package)
    shutil.rmtree(copy.path)
    lend_bytecode(venv)
    stack = new_stack(program=str(venv / "bin/rensei"))
    (stack.user_home / "apps").mkdir()
    (stack.user_home / "apps/__init__.py").write_text("raise SystemExit('A user\\'s own package')")
    stack.up()

    run = stack.cli("demo", "--yes", "--json").json()

    [sample] = stack.home.glob("demo/*")
    assert (run["status"], run["attempts"]) == ("succeeded", 2)
    assert "per_page - 1" in (sample / "paging.py").read_text()
    browser = Team(stack, stack.owner_key).browser()
    assert "Merged as" in browser.get(run["url"]).text
    assert browser.get("/static/console/run.css").status_code == 200
