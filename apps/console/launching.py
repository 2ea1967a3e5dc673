"""The form that starts a run of a deployed workflow, with a field for each declared input."""

from typing import Any

from django import forms
from django.utils.http import urlencode

from apps.workflows.intake import Order
from apps.workflows.language.graph import Start
from apps.workflows.language.shapes import Port
from apps.workflows.models import Deployment

_INPUT = "input."


def _field_for(name: str, port: Port) -> forms.Field:
    """What is left empty takes its default."""
    options: dict[str, Any] = {
        "label": name,
        "help_text": port.description,
        "initial": port.default,
        "required": port.default is None and port.type != "any",
    }
    match port.type:
        case "string" if port.choices:
            return forms.ChoiceField(choices=[(each, each) for each in port.choices], **options)
        case "string":
            return forms.CharField(widget=forms.Textarea({"rows": 1, "dir": "auto"}), **options)
        case "integer":
            return forms.IntegerField(**options)
        case "number":
            return forms.FloatField(**options)
        case "boolean":
            options["required"] = False
            return forms.BooleanField(**options)
    options["help_text"] = f"{port.description} As JSON.".strip()
    field = forms.JSONField(widget=forms.Textarea({"rows": 2}), **options)
    field.empty_values = [None, ""]  # An empty list is a value.
    return field


class LaunchForm(forms.Form):
    title = forms.CharField(required=False, help_text="Of the ticket that the run files. Optional.")
    body = forms.CharField(
        label="Description", required=False, widget=forms.Textarea({"rows": 3, "dir": "auto"})
    )

    def __init__(self, deployment: Deployment, trigger: Start, data: Any) -> None:
        super().__init__(data, label_suffix="")
        self.deployment, self.trigger = deployment, trigger
        for name, port in getattr(trigger.config, "inputs", {}).items():
            self.fields[_INPUT + name] = _field_for(name, port)

    @property
    def address(self) -> str:
        """It names the environment, so that one deployed meanwhile cannot take the run."""
        chosen = {"environment": self.deployment.environment.name, "trigger": self.trigger.id}
        return f"?{urlencode(chosen)}"

    def order(self) -> Order:
        inputs = {
            name.removeprefix(_INPUT): each.replace("\r\n", "\n") if isinstance(each, str) else each
            for name, each in self.cleaned_data.items()
            if name.startswith(_INPUT)
        }
        environment = self.deployment.environment
        return Order(
            title=self.cleaned_data["title"],
            body=self.cleaned_data["body"].replace("\r\n", "\n"),
            project=environment.project.slug,
            environment=environment.name,
            deployed=self.deployment.workflow.name,
            trigger=self.trigger.id,
            inputs=inputs,
            budget_usd=self.deployment.budget_usd,
        )
