"""Each page of each model's admin, as those who may not use it, and as the least who may."""

import json
from itertools import cycle

import pytest
from django.contrib import admin
from django.forms.models import model_to_dict
from django.urls import reverse

from apps.orgs.adminsite import site
from tests.access import table
from tests.access.askers import PEOPLE, Who
from tests.access.rules import Rule
from tests.access.stock import name_of
from tests.access.trials import Trial

admin.autodiscover()
MODELS = {model._meta.label: model for model in site._registry}
_USUAL = {"view": Who.ORG_ADMIN, "add": Who.NO_ONE, "change": Who.NO_ONE, "delete": Who.NO_ONE}
_WITH_NO_WAY_IN = [who for who in PEOPLE if Who.STRANGER.value < who.value < Who.ORG_ADMIN.value]
_KEPT_BY_OTHER_ROWS = {"orgs.IdentityProvider"}  # Django stops before the service is asked.
_NEW = {"password1": "correct horse battery", "password2": "correct horse battery"}


def form_of(row):
    """What its form would send."""
    form = {"value": "a secret's value", "client_secret": "a client's secret", **_NEW}
    for name, value in model_to_dict(row).items():
        if row._meta.get_field(name).get_internal_type() == "JSONField":
            form[name] = json.dumps(value).replace("$", "$$")
        elif value is not None and value is not False and value != []:
            form[name] = str(value).replace("$", "$$")
    return form


def to_see_the_form_of(rule):
    """An org's admins are shown an owner's forms. The service refuses what they send."""
    return rule.but(least=Who.ORG_ADMIN) if rule.least is Who.ORG_OWNER else rule


def trials_of(prober, label):
    """Those that undo a row come last."""
    model, lines = MODELS[label], _USUAL | table.ADMINS.get(label, {})
    with prober.stock.team.inside():
        form = form_of(prober.stock.row(model))
    root = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    row_id = f"${{{name_of(model)}}}"
    row, view = f"{root}{row_id}/", Rule(lines.pop("view"))
    add, change, delete = (Rule(lines.pop(verb), form) for verb in ("add", "change", "delete"))
    yield Trial("GET", root, view)
    yield Trial("GET", f"{row}change/", view)
    for redirect in (row, f"{row}history/"):  # Neither looks at the row.
        yield Trial("GET", redirect, Rule(Who.ORG_ADMIN), names_a_row=False)
    yield Trial("GET", f"{root}add/", to_see_the_form_of(add), names_a_row=False)
    yield Trial("POST", f"{root}add/", add, names_a_row=False)
    yield Trial("POST", f"{row}change/", change)
    for action, least in lines.items():
        chosen = {"action": action, "_selected_action": row_id}
        yield Trial("POST", root, Rule(least, chosen), names_a_row=False)
    yield Trial("GET", f"{row}delete/", to_see_the_form_of(delete))
    if label not in _KEPT_BY_OTHER_ROWS:
        yield Trial("POST", f"{row}delete/", delete.but(body={"post": "yes"}))


def told(label, faults):
    line = f'"{label}": {{"view": ORG_ADMIN, "add": ..., "change": ..., "delete": ...}},'
    return "\n".join([*faults, f"If that is meant, ADMINS in tests/access/table.py needs {line}"])


@pytest.mark.parametrize("label", MODELS)
def test_an_admin_refuses_everyone_below_its_line(prober, label):
    """The five roles that may not enter at all take its pages in turn."""
    faults, shut_out = [], cycle(_WITH_NO_WAY_IN)
    for trial in trials_of(prober, label):
        inside = [
            who for who in PEOPLE if Who.ORG_ADMIN.value <= who.value < trial.rule.least.value
        ]
        trial.askers.extend([Who.ANYONE, Who.STRANGER, next(shut_out), *inside])
        faults += [f"{trial.method} {trial.path}: {f}" for f in prober.faults_of_the_lesser(trial)]

    assert not faults, told(label, faults)


def test_a_list_cannot_be_filtered_by_what_it_never_shows(prober):
    trial = Trial("GET", "/admin/orgs/apikey/", Rule(Who.ORG_ADMIN, query="token_hash__gt=a"))

    assert prober.send(trial, Who.ORG_ADMIN).status_code == 400


_RECORDS_FIRST = [*(label for label in MODELS if label not in table.ADMINS), *table.ADMINS]


@pytest.mark.parametrize("label", _RECORDS_FIRST)
def test_the_least_that_an_admins_line_names_is_answered(prober, label):
    faults = [
        f"{trial.method} {trial.path}: {fault}"
        for trial in trials_of(prober, label)
        if trial.rule.least is not Who.NO_ONE
        for fault in prober.faults_of_the_least(trial)
    ]

    assert not faults, told(label, faults)
