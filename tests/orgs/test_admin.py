from django.apps import apps
from django.urls import reverse

from apps.core.tenancy import across_orgs
from apps.orgs.adminsite import site
from tests.support.agents import agent, call
from tests.support.team import Team

OUR_MODELS = [each for each in apps.get_models() if each.__module__.startswith("apps.")]


def page_of(model, name, *arguments):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{name}", args=arguments)


def test_every_model_has_its_pages(team, repo, model):
    asking = agent(
        plan=call("env['RENSEI_MODEL_URL'] + '/chat/completions'", {"model": "test-model"})
    )
    run = team.run_until_signoff(repo, model=model.choice(), agent_command=asking)
    run.approve().settle()
    team.post("policies", text="")
    team.colleague(project=run.project, role="viewer")
    browser = team.browser()

    for each in OUR_MODELS:
        assert site.is_registered(each), each
        with across_orgs("a test looks for a row"):
            row = each.objects.first()
        pages = [page_of(each, "changelist"), *([page_of(each, "change", row.pk)] if row else [])]
        for page in pages:
            reply = browser.get(page)
            assert (reply.status_code, reply.url.path) == (200, page)
            assert model.key not in reply.text
        assert browser.get(page_of(each, "add")).status_code in (200, 403), each


def test_an_operators_edit_goes_through_the_service_and_onto_that_orgs_chain(team):
    other = Team.in_a_new_org(team.stack)
    browser, org = team.browser(), other.me["org"]

    browser.submit("/admin/projects/project/add/", org=org, name="App", slug="app")
    browser.submit("/admin/orgs/secret/add/", org=org, name="token", value="a secret value")
    refused = browser.submit("/admin/policy/policyrevision/add/", org=org, text="permit all")

    assert [environment["name"] for environment in other.all("environments")] == ["default"]
    assert [entry["type"] for entry in other.chain()[1:]] == [
        "project.created",
        "environment.created",
        "secret.created",
    ]
    assert "unexpected token" in refused.text
    assert other.all("policies") == []


def test_a_rule_of_the_service_holds_in_the_admin(team):
    member = team.stack.sql("SELECT user_id FROM orgs_member WHERE id = %s", [team.me["id"]])
    fields = {"org": team.me["org"], "user": str(member[0][0]), "is_active": "on"}

    page = team.browser().submit(
        f"/admin/orgs/member/{team.me['id']}/change/", role="member", **fields
    )

    assert "needs an owner" in page.text
    assert team.get("members/me")["role"] == "owner"


def test_the_admin_is_for_operators(team):
    reply = team.colleague(org_role="admin").browser().get("/admin/orgs/secret/")

    assert reply.url.path == "/sign-in/"
