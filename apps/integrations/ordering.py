"""The workflow that a binding runs, and the order for one run of it."""

from typing import Any

from apps.core.errors import Invalid
from apps.integrations.models import Binding
from apps.workflows.intake import Order, deployment_named
from apps.workflows.language import source
from apps.workflows.language.compiler import compile_workflow
from apps.workflows.language.graph import Graph, Start
from apps.workflows.triggers.filters import passes_filter


def workflow_of(binding: Binding) -> str:
    """Its text, as it is now. Raises `Invalid` if it has been withdrawn."""
    if binding.deployed:
        return deployment_named(binding.environment, binding.deployed).revision.source
    return binding.workflow or source.template(source.DEFAULT_TEMPLATE)


def graph_hearing(binding: Binding, *signals: str) -> Graph:
    graph = compile_workflow(workflow_of(binding))
    if signals and graph.signals.isdisjoint(signals):
        raise Invalid(
            "no_trigger",
            f"The workflow has no `signal` trigger for {' or '.join(signals)}. Add one.",
        )
    return graph


def trigger_of(binding: Binding, signal: str) -> Start:
    return graph_hearing(binding, signal).trigger_for(signal=signal)


def order_for(binding: Binding, start: Start, facts: dict[str, Any], **more: Any) -> Order:
    """`facts` become `trigger.data`. Raises `Invalid` if the trigger does not want them."""
    if not passes_filter(start, facts):
        raise Invalid("filtered", f"The filter of the workflow's trigger {start.id} is false.")
    return Order(
        project=binding.environment.project.slug,
        environment=binding.environment.name,
        workflow=binding.workflow or None,
        deployed=binding.deployed,
        trigger=start.id,
        inputs=facts,
        budget_usd=binding.budget_usd,
        **more,
    )
