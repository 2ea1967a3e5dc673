"""Orgs that each have a repository, and the `ticket` workflow behind a webhook."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from apps.workflows.language.source import template
from benchmarks.stack import Stack
from rensei.cli.client import Api

BASE = "main"

# Only the admin's pages make an org, so this calls the services behind them.
_FOUND = """
import sys, django
django.setup()
from apps.core.tenancy import tenant
from apps.orgs import access, keys, services
for name in sys.argv[1:]:
    owner = services.found_first_org(name=name, username=name)
    with tenant(owner.org_id):
        print(keys.create_api_key(actor=access.Person.of(owner), name="Soak")[1])
"""
# Work that is done twice shows as a second line. The detached child is for the runner to reap.
_AGENT = """
ticket=$(grep -om1 'soak-[0-9]*' "$RENSEI_FILES/prompt.md" | head -1)
if [ "$RENSEI_WORK_TYPE" = development ]; then echo "$RENSEI_SESSION" >> "$ticket"; fi
setsid sleep 3600 &
echo "Working on $ticket."; sleep 0.5
echo '{"verdict": "passed", "summary": "Done."}' > "$RENSEI_RESULT"
"""
# The push has happened, and the platform has not heard so. A fault needs time to land there.
_SLOW_TO_ANSWER = "#!/bin/sh\nsleep 0.5\n"
_BY_SIGNAL = "kind: signal, config: {signalEventType: ticket.assigned}"
_BY_WEBHOOK = 'kind: webhook, config: {inputs: {name: string}, title: "{{ trigger.data.name }}"}'


@dataclass(frozen=True)
class Org:
    name: str
    api: Api
    repository: Path
    webhook: str
    secret: str = field(repr=False)


def found(stack: Stack, count: int) -> list[Org]:
    names = [f"org-{number}" for number in range(1, count + 1)]
    keys = stack.call(
        sys.executable, "-c", _FOUND, *names, DJANGO_SETTINGS_MODULE="rensei.settings"
    )
    apis = [Api.of(stack.home, key=key) for key in keys.split()]
    return [_furnish(stack, name, api) for name, api in zip(names, apis, strict=True)]


def _furnish(stack: Stack, name: str, api: Api) -> Org:
    path = stack.folder / f"{name}.git"
    stack.call("git", "clone", "-q", "--bare", str(stack.repository(files=20)), str(path))
    (hook := path / "hooks/post-receive").write_text(_SLOW_TO_ANSWER)
    hook.chmod(0o755)

    project = api.post("projects", name="App", slug="app")["id"]
    api.post("assignments", project=project, arms=[{"harness": "command", "command": _AGENT}])
    repository = api.post("repositories", project=project, location=str(path))["id"]
    [environment] = api.get_all("environments")
    api.patch(f"environments/{environment['id']}", repository=repository, test_command="ls soak-*")
    source = template("ticket").replace(_BY_SIGNAL, _BY_WEBHOOK)
    api.post("deployments", workflow=api.post("workflows", project="app", source=source)["id"])
    [trigger] = api.get_all("triggers")
    webhook = api.post(f"triggers/{trigger['id']}/secret")
    return Org(name, api, path, webhook["url"], webhook["secret"])
