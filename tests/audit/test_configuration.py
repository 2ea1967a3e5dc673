"""Every way of changing configuration leaves an entry. A new way fails here until it is tried."""

import json
import re
from html.parser import HTMLParser
from uuid import uuid4

import pytest
from django.urls import reverse

from apps.audit.models import Entry
from apps.core.tenancy import across_orgs
from apps.orgs import scopes
from apps.orgs.adminsite import site
from apps.orgs.models import Scope, User
from apps.pools.models import DEFAULT_POOL
from tests.support.furnished import Furnished
from tests.support.routes import api_routes

WORK = {
    name for name, scope in scopes.OF_ACTIONS.items() if scope not in (Scope.CONFIGURE, Scope.KEYS)
}
CHANGES_NO_CONFIGURATION = WORK | {
    "checkpoint-stores.send",
    "pairings.create",
    "policies.replay",
    "pools.check",
    "sign-in-links.create",
}
NOT_CHANGES = {"checkpointstore.send", "delivery.replay"}
# These need an authenticator or a provider's word, and tests/accounts looks for their entries.
NEED_A_SIGN_IN = {"linkedidentity", "signinrules", "user.reset_mfa"}
ENDINGS = ("withdraw", "revoke", "destroy")
LAST_TO_GO = ("connections", "deployments")


@pytest.fixture
def org(team, repo, stand_in, model):
    return Furnished(team, repo=repo, forge=stand_in("gitlab"), model=model)


def entries_after(team, seq):
    """What the team's own person did, and was not refused."""
    entries = team.get("audit/entries", after=seq)["entries"]
    done = [e for e in entries if e["actor"].startswith("user:") and e["type"] != "request.refused"]
    return done, entries[-1]["seq"] if entries else seq


def test_each_route_that_changes_configuration_leaves_an_entry(team, org):
    writes = {route.name: route for route in api_routes() if route.method != "GET"}
    endings = [name for name, route in writes.items() if route.action in ENDINGS]
    endings.sort(key=lambda name: name.startswith(LAST_TO_GO))
    untried = writes.keys() - {*org.changes, *endings} - CHANGES_NO_CONFIGURATION
    assert not untried, "Add a body for each to Furnished.changes."
    _, seq = entries_after(team, 0)

    for name in [*org.changes, *endings]:
        route = writes[name]
        row_id = org.newest(route.resource) if "<" in route.pattern else None
        if route.resource == "triggers":
            row_id = next(each["id"] for each in team.all("triggers") if each["url"])
        reply = team.http.request(route.method, route.path(row_id), json=org.changes.get(name, {}))
        assert reply.is_success, f"{name}: {reply.text}"
        done, seq = entries_after(team, seq)
        assert done, f"{name} left no entry."


class Form(HTMLParser):
    """What a browser would post from a page, as it is filled in."""

    def __init__(self, page):
        super().__init__()
        self.fields, self._open = {}, None
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag in ("select", "textarea"):
            self._open = tag, given.get("name")
        elif tag == "option" and "selected" in given:
            self.fields[self._open[1]] = given["value"]
        elif tag == "input" and given.get("type") in ("checkbox", "radio"):
            if "checked" in given and "name" in given:
                self.fields[given["name"]] = given.get("value", "on")
        elif tag == "input" and given.get("type") != "submit" and "name" in given:
            self.fields[given["name"]] = given.get("value", "")

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.fields[self._open[1]] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def forms_for(org):
    """By model, what is typed to add a row and to change one."""
    unique, password = uuid4().hex[:12], "correct horse battery staple"
    endpoints = json.dumps([{"wire": "openai_chat", "url": org.model.url}])
    as_in_the_api = {
        "agentcard": "cards",
        "apikey": "keys",
        "assignment": "assignments",
        "binding": "bindings",
        "cap": "caps",
        "checkpointstore": "checkpoint-stores",
        "environment": "environments",
        "memorysettings": "memory-settings",
        "policyrevision": "policies",
        "profile": "profiles",
        "project": "projects",
        "projectmember": "project-members",
        "recordingpolicy": "recording-policies",
        "repository": "repositories",
        "source": "sources",
        "spawnlimit": "spawn-limits",
        "tier": "tiers",
        "tracker": "trackers",
    }
    return {
        model: [org.changes.get(f"{resource}.{verb}") for verb in ("create", "partial_update")]
        for model, resource in as_in_the_api.items()
    } | {
        "identityprovider": (
            {"name": "SSO", "issuer": "https://sso.test", "client_id": "a", "client_secret": "b"},
            {"name": "Renamed"},
        ),
        "invitation": ({"name": "A colleague"}, None),
        "member": ({"user": User.objects.create(username=f"new-{unique}").id}, {"role": "admin"}),
        "org": ({"name": "Other", "slug": unique}, {"name": "Renamed"}),
        "pool": ({"name": DEFAULT_POOL, "capacity": 1}, {"capacity": 2}),
        "provider": ({"name": unique, "endpoints": endpoints}, {"price_list": "openai"}),
        "routingpolicy": ({"mode": "live"}, {"cost_weight": 0.1}),
        "secret": (org.changes["secrets.create"], {"value": "another value"}),
        "user": (
            {"username": unique, "password1": password, "password2": password},
            {"email": "someone@example.com"},
        ),
    }


class Operator:
    """In the admin. Each thing that they do must put an entry of theirs on some chain."""

    def __init__(self, team):
        self.org, self.browser = team.me["org"], team.browser()
        with across_orgs("a test's look"):
            self.actor = f"user:{User.objects.get(username=team.me['username']).id}"

    def entries(self):
        with across_orgs("a test's look"):
            return Entry.objects.filter(actor=self.actor).exclude(type="request.refused").count()

    def newest(self, model):
        with across_orgs("a test's look"):
            if model is User:
                return User.objects.latest("date_joined").pk
            rows = model.objects.filter(org=self.org) if hasattr(model, "org") else model.objects
            return rows.latest("created_at").pk

    def post(self, page, typed):
        assert typed is not None, f"Add what {page} takes to forms_for."
        before, shown = self.entries(), Form(self.browser.get(page).text).fields
        typed = {
            name: json.dumps(value) if isinstance(value, list | dict) else value
            for name, value in typed.items()
        }
        reply = self.browser.submit(page, **shown | {"org": self.org} | typed)
        errors = re.findall(r"errorlist.*?</", reply.text, re.DOTALL)
        assert self.entries() > before, f"{page} left no entry. {errors}"


def test_each_form_and_action_of_the_admin_leaves_an_entry(team, org, rf):
    team.post("spawn-keys", **org.changes["spawn-keys.create"])
    operator, forms, deletions = Operator(team), forms_for(org), []
    request = rf.get("/admin/")
    request.user, request.session = User.objects.get(username=team.me["username"]), {}

    for model, admin in site._registry.items():
        name, (adding, changing) = (
            model._meta.model_name,
            forms.get(model._meta.model_name, (None, None)),
        )
        if name in NEED_A_SIGN_IN:
            continue
        pages = f"admin:{model._meta.app_label}_{name}"
        actions = [
            each
            for each in admin.get_actions(request)
            if f"{name}.{each}" not in NOT_CHANGES | NEED_A_SIGN_IN
        ]
        if admin.has_add_permission(request) and name != "connection":  # That is the API's service.
            operator.post(reverse(f"{pages}_add"), adding)
        if admin.has_change_permission(request):
            operator.post(reverse(f"{pages}_change", args=[operator.newest(model)]), changing)
        for action in actions:
            chosen = {"action": action, "_selected_action": operator.newest(model)}
            operator.post(reverse(f"{pages}_changelist"), chosen)
        if getattr(admin, "delete_with", None):
            deletions.append(reverse(f"{pages}_delete", args=[operator.newest(model)]))

    assert len(deletions) > 10
    for page in sorted(deletions, key=lambda page: "/connection/" in page):
        operator.post(page, {"post": "yes"})
