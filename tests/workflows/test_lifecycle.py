from apps.workflows.language.compiler import compile_workflow
from tests.support.repos import Repo
from tests.support.workflows import bind, deploy, project_on, save, start
from tests.test_docs import example

SHIP = """\
# How we ship.
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: ship}
triggers:
  - id: by_hand
    kind: manual
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: by_hand}, next: [test]}
    - id: test
      type: action
      config: {action: repo.test, repo: {$ref: project.repo}}
      next: [ask]
    - {id: ask, type: gate, gateConfig: {gateType: approval}, next: [close]}
    - id: close
      type: action
      config: {action: ticket.close, tracker: {$ref: project.tracker}, comment: The first way.}
"""
SECOND = SHIP.replace("The first way.", "The second way.")


def test_one_definition_runs_in_staging_and_in_production_and_a_run_keeps_its_revision(
    team, repo, tmp_path
):
    project = project_on(team, repo)
    places = {}
    for name in ("staging", "production"):
        own = Repo(tmp_path / name, files={f"{name}.txt": "Here.\n"})
        tracker = team.post("trackers", project=project["id"], name=name)["id"]
        bind(team, project, own, name=name, tracker=tracker, test_command=f"test -e {name}.txt")
        places[name] = (own.tip(), tracker)
    staging = deploy(team, project, SHIP, environment="staging")
    production = deploy(team, project, SHIP, environment="production", budget_usd="2")

    runs = [start(team, staging), start(team, production)]
    assert [run.settle().status for run in runs] == ["waiting", "waiting"]
    deploy(team, project, SECOND, environment="staging")
    runs += [start(team, staging).settle()]
    for run in runs:
        run.approve()

    def outcome(run):
        assert run.settle().status == "succeeded", run
        ticket = team.get(f"tickets/{run.ticket}")
        return run.revision, ticket["comments"][0]["text"], (run.base_sha, ticket["tracker"])

    assert [outcome(run) for run in runs] == [
        (1, "The first way.", places["staging"]),
        (1, "The first way.", places["production"]),
        (2, "The second way.", places["staging"]),
    ]
    assert [float(run.budget["limit_usd"]) for run in runs] == [5, 2, 5]


def test_only_a_projects_admins_change_its_workflows_and_none_overwrites_another(team, repo):
    project = project_on(team, repo)
    deployment = deploy(team, project, SHIP)
    path = f"workflows/{deployment['workflow']}"
    admin, member = (team.colleague(project=project["id"], role=r) for r in ("admin", "member"))

    assert save(admin, project, SECOND, based_on=1, note="Reworded")["revision"] == 2
    stale = team.refusal("workflows", project="app", source=f"{SHIP}# Mine.\n", based_on=1)
    broken = team.refusal("workflows", project="app", source=SHIP.replace("repo.test", "repo.tst"))
    refused = [
        member.refusal("workflows", project="app", source=SHIP),
        member.refusal(f"{path}/rollback", to=1),
        member.refusal("deployments", workflow=deployment["workflow"]),
        member.refusal(f"deployments/{deployment['id']}/withdraw"),
    ]

    assert stale["code"] == "stale_revision"
    penniless = team.refusal("deployments", workflow=deployment["workflow"], budget_usd=0)
    assert penniless["code"] == "bad_budget"
    assert [(each["line"], each["column"]) for each in broken["mistakes"]] == [(13, 24)]
    assert {each["code"] for each in refused} == {"role_required"}
    assert [each["note"] for each in member.all(f"{path}/revisions")] == ["Reworded", ""]
    assert member.get(f"{path}/revisions/1")["source"] == SHIP
    assert "+      config: {action: ticket.close" in member.get(f"{path}/diff")["text"]
    assert member.refusal(f"{path}/revisions/{10**30}", method="GET")["status"] == 404
    assert team.colleague().refusal(path, method="GET")["status"] == 404
    admin.post(f"deployments/{deployment['id']}/withdraw")
    assert member.refusal(f"{path}/run")["code"] == "not_deployed"


def test_the_manuals_examples_are_sound(team):
    card = {"cards/careful.yaml": example("lifecycle.md", "yml")}

    assert compile_workflow(example("lifecycle.md", "yaml")).name == "ship"
    assert team.post("folder/apply", files=card)["changes"][0]["name"] == "careful"
