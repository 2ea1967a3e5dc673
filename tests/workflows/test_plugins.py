import site
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.agents import action, workflow
from tests.support.stack import RENSEI
from tests.support.team import Run, Team
from tests.workflows.building import output_of

PACKAGE = '''
from pathlib import Path
from pydantic import BaseModel
from apps.workflows.plugins import Context, Failed, Inputs, Plugin

plugin = Plugin("acme", major=2)

class Page(Inputs):
    folder: str
    times: int

class Paged(BaseModel):
    receipt: str

@plugin.verb
def page(context: Context, inputs: Page) -> Paged:
    """Page whoever is on call."""
    if inputs.times > 3:
        raise Failed("That is too often.")
    Path(inputs.folder, context.key).write_text("beep" * inputs.times)
    return Paged(receipt=context.key)
'''


def install_beside_rensei(folder):
    """A Python that has all of ours, and two packages more. Returns its `rensei`."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    ours = site.getsitepackages()[0]
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})")
    (packages / "acme.py").write_text(PACKAGE)
    (about := packages / "acme-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[rensei.verbs]\nacme = acme:plugin\nold = gone:plugin\n"
    )
    script = Path(RENSEI).read_text().partition("\n")[2]
    (program := folder / "bin/rensei").write_text(f"#!{folder}/bin/python\n{script}")
    program.chmod(0o755)
    return str(program)


def test_an_installed_package_adds_a_verb_that_is_checked_and_run(new_stack, repo, tmp_path):
    stack = new_stack(program=install_beside_rensei(tmp_path / "python"))
    stack.up()
    team = Team(stack, stack.owner_key)
    (pages := tmp_path / "pages").mkdir()

    def order(verb="acme@2:page", times="{{ 1 + 1 }}"):
        return team.order(
            repo, workflow=workflow(action("p", verb, folder=str(pages), times=times))
        )

    run = Run(team, team.post("runs", **order())).settle()

    assert (pages / output_of(run, "p")["receipt"]).read_text() == "beepbeep"
    assert Run(team, team.post("runs", **order(times=9))).settle().reason == "That is too often."
    assert "takes an integer" in team.refusal("runs", **order(times="{{ run.id }}"))["message"]
    assert "version 2, not 1" in team.refusal("runs", **order("acme@1:page"))["message"]
    assert "old did not load" in team.refusal("runs", **order("old.page"))["message"]
