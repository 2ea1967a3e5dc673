"""Declaring an environment, and who gets to see what it declares."""

import json

from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from ruamel.yaml import YAML

from apps.policy.mistakes import mistakes_in
from apps.projects.declaration import Declaration
from tests.projects.places import said_in
from tests.support.agents import IMPLEMENT_AND_TEST, ONLY_TEST, agent
from tests.test_docs import example

KEY = "sk-payments-0123456789"


def test_variables_go_to_all_and_a_test_secret_only_to_the_gate_where_it_is_redacted(team, place):
    team.post("secrets", name="payments", value=KEY)
    place.declare(variables={"MODE": "ci"}, test_secrets={"PAYMENTS_KEY": "payments"})
    show = 'echo "$MODE:$PAYMENTS_KEY:$(grep -ls sk-pay[m] /proc/[0-9]*/environ /run/rensei/in/*)."'

    run = place.run(
        setup_command=f"echo set-up $({show})",
        agent_command=agent(develop=f"echo agent $({show}) | tee fix.txt"),
        test_command=f"echo gate $MODE:$PAYMENTS_KEY; test ${{#PAYMENTS_KEY}} = {len(KEY)}",
        workflow=IMPLEMENT_AND_TEST,
    )

    assert run.status == "succeeded", run.reason
    assert said_in(run, "implement") == "set-up ci::.\nagent ci::.\n"
    assert said_in(run, "test") == "set-up ci::.\ngate ci:[redacted]\n"
    kept = team.stack.sql("SELECT provisions::text FROM workflows_run WHERE id = %s", [run.id])
    assert "payments" in kept[0][0]
    assert KEY not in json.dumps([kept, run.sessions(), team.chain(), team.stack.logs()])


def test_a_variable_acts_on_nothing_outside_the_sandbox(place, tmp_path):
    place.declare(variables={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{tmp_path}/trace"})

    run = place.run(test_command='test "$LD_DEBUG" = files', workflow=ONLY_TEST)

    assert run.status == "succeeded", run.reason
    assert list(tmp_path.glob("trace*")) == []


def test_a_secret_that_has_gone_fails_set_up_by_name(team, place):
    secret = team.post("secrets", name="payments", value=KEY)
    place.declare(test_secrets={"PAYMENTS_KEY": "payments"})
    team.request("DELETE", f"secrets/{secret['id']}")

    run = place.run(workflow=ONLY_TEST)

    assert run.session()["state"] == "setup_failed"
    assert "no secret named 'payments'" in run.reason


def test_secrets_take_an_org_admin_and_private_addresses_an_operator(team, place):
    team.post("secrets", name="token", value=KEY)
    registry = {"url": "https://packages.example.test/", "secret": "token"}
    project_admin = team.colleague(project=place.project["id"], role="admin")
    org_admin = team.colleague(org_role="admin")
    org_admin.patch(place.path, registries=[registry])
    project_admin.patch(place.path, hosts=["API.example.test"], services=[{"name": "redis"}])

    refusals = [
        project_admin.refusal(place.path, "PATCH", test_secrets={"KEY": "token"}),
        project_admin.refusal(
            place.path, "PATCH", registries=[registry | {"url": "https://a.test"}]
        ),
        org_admin.refusal(place.path, "PATCH", private_addresses=["10.0.0.0/8"]),
    ]

    codes = [refusal["code"] for refusal in refusals]
    assert codes == ["org_admin_required", "org_admin_required", "operator_required"]
    stored = team.get(place.path)
    assert (stored["registries"], stored["hosts"]) == ([registry], ["api.example.test:443"])
    assert stored["test_secrets"] == {}


def test_a_mistake_is_refused_in_words(team, place):
    team.post("secrets", name="short", value="abc")
    team.post("secrets", name="spaced", value="Bearer 0123456789")
    mistakes = {
        "letters, digits": {"variables": {"A=B": "c"}},
        "sets this variable itself": {"variables": {"https_proxy": "elsewhere"}},
        "cannot be given": {"variables": {"A": "\0"}},
        "valid string": {"variables": {"PORT": 80}},
        "no secret named 'missing'": {"test_secrets": {"A": "missing"}},
        "too short to redact": {"test_secrets": {"A": "short"}},
        "no bearer token": {"registries": [{"url": "https://a.test", "secret": "spaced"}]},
        "password in a secret": {"registries": [{"url": "https://me:pw@a.test/"}]},
        "both `command` and `ready`": {"services": [{"name": "mysql"}]},
        "a name of its own": {"services": [{"name": "redis"}, {"name": "redis"}]},
        "give a host": {"hosts": ["*.example.test"]},
        "host bits set": {"private_addresses": ["10.0.0.1/8"]},
        "inside the repository": {"lock_files": ["../lock"]},
        "at most 100": {"hosts": ["a.test"] * 101},
    }

    for words, fields in mistakes.items():
        refusal = team.refusal(place.path, "PATCH", **fields)
        assert (refusal["status"], words in refusal["message"]) == (400, True), refusal


_words = st.sampled_from(["redis", "::1", "[::1]:80", "10.0.0.0/8", "http://a/", "A", "a/1", ":"])
_keys = st.sampled_from(["name", "url", "command", "ready", "secret", "A"])
_json = st.recursive(
    _words | st.text(max_size=8) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_keys, inner, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from(list(Declaration.model_fields)), _json | st.lists(_words, max_size=1))
def test_whatever_is_declared_is_refused_or_reads_the_same_once_stored(field, value):
    try:
        declared = Declaration.model_validate({field: value})
    except ValidationError:
        return

    assert Declaration.model_validate(declared.model_dump(exclude_defaults=True)) == declared


def test_an_operator_declares_in_the_admin(team, place):
    page = f"/admin/projects/environment/{team.get(place.path)['id']}/change/"
    form = {"org": team.me["org"], "project": place.project["id"], "name": "default"}
    form |= {"toolchain": "{}", "private_addresses": '["10.0.0.0/8"]'}
    browser = team.browser()

    refused = browser.submit(page, **form, services='[{"name": "mysql"}]')
    browser.submit(page, **form, services='[{"name": "postgres"}]')

    assert "name postgres or redis" in refused.text
    stored = team.get(place.path)
    assert (stored["services"], stored["variables"]) == ([{"name": "postgres"}], {})
    assert stored["private_addresses"] == ["10.0.0.0/8"]


def test_the_manuals_examples_are_valid():
    declared = Declaration.model_validate(YAML().load(example("environments.md", "yaml")))

    assert [service.name for service in declared.services] == ["postgres", "search"]
    assert mistakes_in(example("environments.md", "cedar")) == []
