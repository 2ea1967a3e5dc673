"""A project's deployments.yaml: the environments of each workflow, and the budget in each."""

from decimal import Decimal
from typing import Any

from pydantic import Field

from apps.workflows.folders.documents import Document
from apps.workflows.folders.rows import Row, as_yaml
from apps.workflows.language.reading import read
from apps.workflows.language.source import Location
from apps.workflows.models.definitions import DEFAULT_BUDGET_USD

Budgets = dict[str, Decimal]
"""By the name of the environment."""

_EXAMPLE = "as in `ship: [staging, production]`"


class Settings(Row):
    budget_usd: Decimal = Field(default=DEFAULT_BUDGET_USD, ge=0, max_digits=14, decimal_places=6)


def deployments_in(document: Document) -> dict[str, Budgets]:
    """By the name of the workflow. Notes the file's mistakes."""
    if document.source.data is None:
        return {}
    if not document.is_a_mapping:
        advice = f"Give each workflow its environments, {_EXAMPLE}."
        document.report((), "invalid_value", "This must be a mapping.", advice)
        return {}
    return {name: _budgets(document, name, each) for name, each in document.source.data.items()}


def _budgets(document: Document, name: str, written: Any) -> Budgets:
    if isinstance(written, dict):
        return {key: _budget(document, (name, key), each) for key, each in written.items()}
    if isinstance(written, list) and all(isinstance(each, str) for each in written):
        return dict.fromkeys(written, DEFAULT_BUDGET_USD)
    advice = f"List their names, {_EXAMPLE}, or give [] for none."
    document.report((name,), "invalid_value", f"`{name}` must be a list of environments.", advice)
    return {}


def _budget(document: Document, location: Location, written: Any) -> Decimal:
    settings, _ = read(document.source, Settings, {} if written is None else written, location)
    return settings.budget_usd


def location_of(document: Document, workflow: str, environment: str) -> Location:
    written = document.source.data[workflow]
    return workflow, written.index(environment) if isinstance(written, list) else environment


def deployments_file(deployed: dict[str, Budgets], written: Document | None) -> str:
    """The file that is there, comments and all, if it says the same."""
    if written and deployments_in(written) == deployed and written.is_sound:
        return written.text
    return "".join(as_yaml({name: _in_short(each)}) for name, each in deployed.items())


def _in_short(budgets: Budgets) -> Any:
    settings = {
        environment: {} if budget == DEFAULT_BUDGET_USD else {"budget_usd": budget}
        for environment, budget in budgets.items()
    }
    return settings if any(settings.values()) else list(settings)
