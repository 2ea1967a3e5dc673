"""Filing a ticket from the console."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from apps.console.checklist import environments_where_tickets_start
from apps.console.signin import for_members
from apps.core.errors import Problem
from apps.orgs.access import Person
from apps.profiles.selectors import profiles_for
from apps.projects.models import DEFAULT_ENVIRONMENT, Environment
from apps.runner.harnesses import DRIVEN
from apps.workflows.intake import Order, start_run
from apps.workflows.language import source
from apps.workflows.models.definitions import DEFAULT_BUDGET_USD

_AS_ASSIGNED = ("", "As assigned")
_WORKFLOWS = {
    "ticket": "Agents plan, implement and review it, in turn",
    "swarm": "A coordinator shares it among several agents",
    "interactive": "I drive the harness's own terminal",
}


def _name_of(environment: Environment) -> str:
    return str(environment.project if environment.name == DEFAULT_ENVIRONMENT else environment)


class TicketForm(forms.Form):
    title = forms.CharField(widget=forms.TextInput({"autofocus": True, "dir": "auto"}))
    body = forms.CharField(
        label="Description", required=False, widget=forms.Textarea({"rows": 7, "dir": "auto"})
    )
    harness = forms.ChoiceField(
        required=False, choices=[_AS_ASSIGNED, *((name, name) for name in ["native", *DRIVEN])]
    )
    budget_usd = forms.DecimalField(
        label="Budget in dollars", initial=DEFAULT_BUDGET_USD, max_digits=14, decimal_places=6
    )
    workflow = forms.ChoiceField(
        choices=list(_WORKFLOWS.items()), initial=source.DEFAULT_TEMPLATE, widget=forms.RadioSelect
    )

    def __init__(self, person: Person, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # By id: the person may since have switched to an org that has a project of the same name.
        self.environments = {str(e.id): e for e in environments_where_tickets_start(person)}
        bound_first = sorted(self.environments.values(), key=lambda e: e.repository_id is None)
        profiles = profiles_for(person).filter(is_active=True).order_by("name")
        names = profiles.values_list("name", flat=True).distinct()
        self.fields["project"] = forms.ChoiceField(
            choices=[(str(each.id), _name_of(each)) for each in bound_first]
        )
        self.fields["profile"] = forms.ChoiceField(
            required=False, choices=[_AS_ASSIGNED, *((name, name) for name in names)]
        )

    def order(self) -> Order:
        given = self.cleaned_data
        environment = self.environments[given["project"]]
        return Order(
            title=given["title"],
            body=given["body"].replace("\r\n", "\n"),
            project=environment.project.slug,
            environment=environment.name,
            harness=given["harness"],
            profile=given["profile"],
            budget_usd=given["budget_usd"],
            workflow=source.template(given["workflow"]),
        )


@for_members
def new_ticket(request: HttpRequest, person: Person) -> HttpResponse:
    form = TicketForm(person, request.POST or None)
    status = 400 if form.is_bound else 200
    if form.is_valid():
        try:
            run = start_run(form.order(), actor=person)
        except Problem as problem:
            form.add_error(None, problem.message)
            status = problem.status
        else:
            is_interactive = form.cleaned_data["workflow"] == "interactive"
            return redirect("run-swarm" if is_interactive else "run", run.id)
    return render(request, "console/new_ticket.html", {"form": form}, status=status)


urlpatterns = [path("runs/new/", new_ticket, name="new-ticket")]
