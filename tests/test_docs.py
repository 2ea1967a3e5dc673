import re
from pathlib import Path

import typer.main

from apps.policy.mistakes import mistakes_in
from apps.workflows.language.actions import ACTIONS
from apps.workflows.language.compiler import compile_workflow
from apps.workflows.language.controls import GATES, Timed
from rensei.cli import COMMANDS, app_for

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


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name}" not in readme] == []


def test_the_threat_model_names_only_tests_that_exist():
    page = (ROOT / "SECURITY.md").read_text()
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    functions, files = re.findall(r"`(test_\w+)`", page), re.findall(r"`(\S+\.py)`", page)

    assert len(functions) > 10
    assert [name for name in functions if f"def {name}(" not in tests] == []
    assert [name for name in files if not (ROOT / "tests" / name).exists()] == []


def commands_of(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{name} ")
        else:
            yield prefix + name


def test_every_command_is_in_the_manual():
    manual = (DOCS / "cli.md").read_text()

    every_command = commands_of(typer.main.get_command(app_for()))

    assert [name for name in every_command if f"`{name}" not in manual] == []


def test_each_command_is_listed_under_the_module_that_has_it():
    for names in map(str.split, COMMANDS.values()):
        assert set(typer.main.get_command(app_for(names[0])).commands) == set(names)


def test_the_examples_compile():
    pages = "".join(page.read_text() for page in (ROOT / "README.md", *DOCS.glob("*.md")))
    blocks = re.findall("```yaml\n(.*?)```", pages, re.DOTALL)
    names = [compile_workflow(text).name for text in blocks if "WorkflowDefinition" in text]

    assert {"fix-until-green", "triage", "two-reviews", "smoke-tests"} <= set(names)
    for page in ("policy.md", "harnesses.md", "environments.md", "swarm.md"):
        assert mistakes_in(example(page, "cedar")) == []


def test_the_manual_has_every_setting_outcome_and_output_of_every_verb_and_gate():
    rows = re.findall(r"^\| \[?`([\w.]+)`(.*)$", (DOCS / "workflows.md").read_text(), re.MULTILINE)
    said = {name: set(re.findall(r"`(\w+)`", rest)) for name, rest in rows}
    said["agent.dispatch"] |= said["agent.invoke"]
    said["repo.test"] |= set(re.findall(r"`(\w+)`", (DOCS / "test-gate.md").read_text()))
    said_once_for_all = {"repo", "tracker", "blocked", *Timed.model_json_schema()["properties"]}

    for name, each in (ACTIONS | GATES).items():
        settings = each.config.model_json_schema()["properties"]
        named = {*settings, *each.outcomes, *each.output.model_fields} - said_once_for_all
        assert named - said[name] == set(), name
