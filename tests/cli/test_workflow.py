import json

import httpx
from jsonschema import Draft202012Validator

from apps.workflows.language import source
from tests.support.workflows import project_on

RELEASE = """\
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: release}
triggers:
  - {id: usual, kind: manual}
  - id: by_hand
    kind: manual
    config:
      title: "Release {{ trigger.data.version }}"
      inputs: {version: string, count: integer, loud: boolean, tags: {type: list, default: []}}
spec:
  steps:
    - {id: plain, type: trigger, config: {triggerId: usual}, next: [idle]}
    - {id: start, type: trigger, config: {triggerId: by_hand}, next: [note]}
    - id: note
      type: action
      config: {action: data.set, values: {given: "{{ trigger.data }}"}}
    - {id: idle, type: action, config: {action: data.set, values: {way: 1}}}
"""
INPUTS = ["--trigger", "by_hand", "--input", "version=1.10", "--input=count=3", "--input=loud=True"]


def test_a_workflow_is_saved_deployed_run_rolled_back_and_withdrawn(team, repo):
    project_on(team, repo)

    def workflow(*arguments, **options):
        return team.cli("workflow", *arguments, **options)

    workflow("save", "-", "--note", "The first", stdin=RELEASE)
    second = team.post("workflows", project="app", source=RELEASE.replace("way: 1", "way: 2"))
    assert "release@2" in workflow("deploy", "release", "--budget", "3").stdout
    run = workflow("run", "release", *INPUTS, '--input=tags=["a"]', "--json").json()

    assert (run["status"], run["title"], run["revision"]) == ("succeeded", "Release 1.10", 2)
    given = {"version": "1.10", "count": 3, "loud": True, "tags": ["a"]}
    assert given.items() <= run["steps"][-1]["output"]["given"].items()
    assert "\n+    - {id: idle" in workflow("diff", "release").stdout
    assert workflow("rollback", "release", 1).stdout == (
        "app/release is at revision 3; default runs 3.\n"
    )
    assert workflow("show", "release").stdout == RELEASE != second["source"]
    history = workflow("revisions", "release").stdout.splitlines()
    assert history[0].endswith("[default]  Back to revision 1")
    assert history[2].endswith("The first")
    assert "Did you mean `release`?" in workflow("withdraw", "relaese").complaint
    workflow("withdraw", "release")
    assert workflow("list").stdout == "app/release is at revision 3; not deployed.\n"


def test_a_file_is_run_with_inputs_of_the_types_that_it_declares(team, repo):
    def run(*flags):
        usual = ["--repo", repo, "--workflow", "-", "--no-wait"]
        return team.cli("run", "", *usual, *flags, stdin=RELEASE)

    assert run(*INPUTS, "--json").json()["title"] == "Release 1.10"
    assert "of the type integer" in run("--trigger", "by_hand", "--input", "count=many").complaint


def test_check_points_at_each_mistake_in_each_file(stack, tmp_path):
    (tmp_path / "good.yaml").write_text(RELEASE)
    (tmp_path / "bad.yaml").write_text(RELEASE.replace("data.set", "data.sett", 1))

    several = stack.cli("workflow", "check", "good.yaml", "bad.yaml", "--json", cwd=tmp_path)
    one = stack.cli("workflow", "check", "bad.yaml", "--json", cwd=tmp_path)

    said, line, caret = several.stderr.splitlines()
    assert said.startswith("bad.yaml:17:24: ")
    assert line[caret.index("^") :].startswith("data.sett")
    assert [each["valid"] for each in several.json()] == [True, False]
    assert several.json()[1]["mistakes"] == one.json()["mistakes"]
    assert several.returncode == one.returncode == 1
    verbs = {each["name"]: each for each in stack.cli("workflow", "verbs", "--json").json()}
    assert verbs["pr.merge"]["outputs"] == {"merge_sha": "string"}
    assert "quorum" in stack.cli("workflow", "verbs", "approval").stdout


def test_the_published_schema_takes_every_template_and_refuses_misspellings(stack):
    schema = httpx.get(f"{stack.url}/schemas/workflow-v1.json", trust_env=False).json()
    Draft202012Validator.check_schema(schema)

    def errors(text):
        found = Draft202012Validator(schema).iter_errors(source.Source(text).data)
        return [each.message for each in found]

    assert json.loads(stack.cli("workflow", "schema").stdout) == schema
    pinned = RELEASE.replace("data.set", "data@1:set", 1).replace(" data.set", " rensei@1:data.set")
    for text in (RELEASE, pinned, *map(source.template, source.templates())):
        assert errors(text) == []
    ticket = source.template("ticket")
    for text, right, wrong in [
        (RELEASE, "metadata:", "metdata:"),
        (RELEASE, "title:", "titel:"),
        (RELEASE, "next:", "nxt:"),
        (RELEASE, "values:", "vales:"),
        (RELEASE, "data.set", "data.sett"),
        (pinned, "@1:set", "@1:sett"),
        (pinned, "values:", "vales:"),
        (RELEASE, "kind: manual", "kind: manuel"),
        (RELEASE, "count: integer", "count: int"),
        (ticket, "maxRetries", "maxRetry"),
        (ticket, "gateType: signoff", "gateType: signof"),
        (ticket, "gateType: signoff", "gateTyp: signoff"),
        (ticket, "card:", "crd:"),
    ]:
        assert errors(text.replace(right, wrong)), wrong
