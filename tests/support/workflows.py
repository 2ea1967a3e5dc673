"""A project to deploy to, and workflows that are saved and deployed, all through the REST API."""

from tests.support.agents import agent
from tests.support.team import Run


def project_on(team, repo, *, slug="app", agent_command=None, **environment):
    """A project whose default environment binds `repo`, and whose agents are a script."""
    project = team.post("projects", name=slug.title(), slug=slug)
    arms = [{"harness": "command", "command": agent_command or agent()}]
    team.post("assignments", project=project["id"], arms=arms)
    bind(team, project, repo, **environment)
    return project


def bind(team, project, repo, *, name="default", **fields):
    """The environment of that name, made if need be, on `repo`."""
    repository = team.post("repositories", project=project["id"], location=str(repo))
    fields = {"repository": repository["id"], "test_command": "true", **fields}
    if known := team.get("environments", project=project["slug"], name=name)["results"]:
        return team.patch(f"environments/{known[0]['id']}", **fields)
    return team.post("environments", project=project["id"], name=name, **fields)


def save(team, project, source, **more):
    """The workflow. `project` is its JSON, its slug or its id."""
    named = project["slug"] if isinstance(project, dict) else project
    return team.post("workflows", project=named, source=source, **more)


def deploy(team, project, source, *, environment="default", **more):
    """Save the text and deploy it. Returns the deployment."""
    workflow = save(team, project, source)
    return team.post("deployments", workflow=workflow["id"], environment=environment, **more)


def start(team, deployment, **order):
    """A run of what is deployed. `order` may have `trigger`, `inputs` and `title`."""
    path = f"workflows/{deployment['workflow']}/run"
    return Run(team, team.post(path, environment=deployment["environment_name"], **order))
