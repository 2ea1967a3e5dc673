import re
from pathlib import Path

import typer.main

from apps.policy.judge import mistakes_in
from apps.workflows.language.compiler import compile_workflow
from rensei.cli import app

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_every_link_and_every_claim_leads_to_a_file():
    named = [
        page.parent / target
        for page in (ROOT / "README.md", *DOCS.glob("*.md"))
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    claims = (DOCS / "claims.md").read_text()
    named += [ROOT / "tests" / name for name in re.findall(r"`(\S+\.py)`", claims)]

    assert len(named) > 40
    assert [path for path in named if not path.exists()] == []


def commands_of(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{name} ")
        else:
            yield prefix + name


def test_every_command_is_in_the_manual():
    manual = (DOCS / "cli.md").read_text()

    missing = [
        name for name in commands_of(typer.main.get_command(app)) if f"`{name}" not in manual
    ]

    assert missing == []


def test_the_examples_compile():
    assert compile_workflow(example("workflows.md", "yaml")).name == "fix-until-green"
    for page in ("security.md", "harnesses.md", "environments.md", "swarm.md"):
        assert mistakes_in(example(page, "cedar")) == []
