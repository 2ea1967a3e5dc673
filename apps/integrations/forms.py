"""The forms on the admin's pages for connecting a service."""

from typing import Any

from django import forms
from django.utils.text import capfirst
from unfold import widgets

from apps.integrations import connections, people, unbinding
from apps.integrations.contract import Service, services
from apps.integrations.models import Connection
from apps.integrations.services import Wish, bind
from apps.orgs.access import Person
from apps.orgs.models import Org
from apps.projects.models import DEFAULT_ENVIRONMENT
from apps.workflows.intake import Order


def _text(help_text: str = "", **options: Any) -> forms.CharField:
    usual = {"required": False, "widget": widgets.UnfoldAdminTextInputWidget}
    return forms.CharField(help_text=help_text, **usual | options)


def _choice(choices: Any, **options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=choices, widget=widgets.UnfoldAdminSelectWidget, **options)


class ConnectForm(forms.Form):
    def __init__(self, service: Service, orgs: list[Org], data: Any, initial: Any) -> None:
        super().__init__(data, initial=initial)
        self.fields["org"] = _choice([(str(org.id), org.name) for org in orgs])
        self.fields["name"] = _text(
            "A name that is in use is given the new credential.", max_length=50
        )
        usual = f"Empty is {service.default_url}, or the address that the name already has."
        self.fields["url"] = _text(
            usual if service.default_url else "Your site's address.", label="URL", max_length=300
        )
        for field in service.fields:
            # A text area is never filled in again, and keeps the line ends of a private key.
            widget = _Unrepeated if field.secret else widgets.UnfoldAdminTextInputWidget
            label = field.name.replace("_id", " ID").replace("api_", "API ").replace("_", " ")
            self.fields[f"part_{field.name}"] = _text(
                field.help.replace("`", ""), label=capfirst(label), widget=widget
            )

    @property
    def credentials(self) -> dict[str, str]:
        parts = {name: self.cleaned_data[name] for name in self.fields if name.startswith("part_")}
        return {name.removeprefix("part_"): value for name, value in parts.items()}


class _Unrepeated(widgets.UnfoldAdminTextareaWidget):
    def __init__(self) -> None:
        super().__init__({"rows": 1, "autocomplete": "off", "spellcheck": "false"})

    def format_value(self, value: Any) -> None:
        return None


class _ConnectionForm(forms.Form):
    """One of the things that can be done on a connection's page."""

    def __init__(self, connection: Connection, data: Any = None) -> None:
        super().__init__(data)
        self.connection, self.service = connection, services[connection.service]

    def carry_out(self, actor: Person) -> list[str]:
        """Returns what was done, and then any warnings."""
        raise NotImplementedError


class CheckForm(_ConnectionForm):
    def carry_out(self, actor: Person) -> list[str]:
        service, name = self.service.name, self.connection.name
        made = connections.connect(actor=actor, service=service, name=name, credentials={})
        connections.require_installed(made.connection)
        return ["The credential works."]


_USES = [
    ("", "Repository and tracker"),
    ("repository", "Repository only"),
    ("issues", "Tracker only"),
]


class _PlaceForm(_ConnectionForm):
    place = _text("Its key or name, from the list.", required=True, max_length=300)
    use = _choice(_USES, label="Use as", required=False)
    project = _text("A project's slug.", max_length=80)
    environment = _text(initial=DEFAULT_ENVIRONMENT, required=True, max_length=50)

    @property
    def roles(self) -> dict[str, Any]:
        use = self.cleaned_data.get("use")
        return {"as_source": use != "repository", "as_repository": use != "issues"}


class BindForm(_PlaceForm):
    test_command = _text("Empty leaves it as it is.")
    labels = _text("Only tickets with one of these labels, separated by commas.", max_length=2000)
    components = _text("Only tickets with one of these components.", max_length=2000)
    deployed = _text(
        "Its name. Empty leaves it as it is.", label="Deployed workflow", max_length=100
    )

    def __init__(self, connection: Connection, data: Any = None) -> None:
        super().__init__(connection, data)
        self.fields["place"].label = capfirst(self.service.place_noun)
        self.fields["project"].label = "Rensei project"
        if self.service.forge:
            self.fields["project"].help_text = "A project's slug. Empty gives it one of its own."
        else:
            del self.fields["use"]
        if not self.service.tracker:
            del self.fields["test_command"], self.fields["labels"], self.fields["components"]
        if not self.service.starts_runs:
            del self.fields["deployed"]

    def carry_out(self, actor: Person) -> list[str]:
        given = self.cleaned_data
        order = Order(
            title="",
            project=given["project"],
            environment=given["environment"],
            test_command=given.get("test_command") or None,
            deployed=given.get("deployed", ""),
        )
        labels, components = (
            [name.strip() for name in given.get(field, "").split(",") if name.strip()] or None
            for field in ("labels", "components")
        )
        wish = Wish(given["place"], order, labels=labels, components=components, **self.roles)
        bound = bind(self.connection, wish, actor=actor)
        return [f"{bound.place.name} is bound to {bound.environment}.", *bound.warnings]


class UnbindForm(_PlaceForm):
    def carry_out(self, actor: Person) -> list[str]:
        named = {name: self.cleaned_data[name] for name in ("place", "project", "environment")}
        done = unbinding.unbind_place(self.connection, actor=actor, **named, **self.roles)
        return [f"{done.place.name} is unbound from {done.environment}.", *done.warnings]


class MapForm(_ConnectionForm):
    handle = _text(required=True, max_length=200)
    member = _text("Their user name here. Empty is you.")

    def __init__(self, connection: Connection, data: Any = None) -> None:
        super().__init__(connection, data)
        self.fields["handle"].help_text = self.service.handle_advice

    def carry_out(self, actor: Person) -> list[str]:
        return [f"{people.map_person(self.connection, actor=actor, **self.cleaned_data)}."]


class UnmapForm(_ConnectionForm):
    handle = _text(required=True, max_length=200)

    def carry_out(self, actor: Person) -> list[str]:
        people.unmap_handle(self.connection, actor=actor, **self.cleaned_data)
        return ["That account is no longer mapped."]


FORMS: dict[str, type[_ConnectionForm]] = {
    "bind_form": BindForm,
    "unbind_form": UnbindForm,
    "map_form": MapForm,
    "unmap_form": UnmapForm,
}
