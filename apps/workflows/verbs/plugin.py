"""Calling a verb that another package has added."""

from apps.core.errors import Problem
from apps.core.text import one_line
from apps.workflows import governor, plugins
from apps.workflows.language.values import keepable
from apps.workflows.visit import Result, Visit, Waiting


def call_plugin(visit: Visit, config: plugins.Inputs) -> Result:
    run, signature = visit.run, visit.node.signature
    assert signature.run is not None
    context = plugins.Context(
        key=str(visit.step.id),
        run_id=str(run.id),
        run_url=run.url,
        project=run.project.slug,
        environment=run.environment.name,
    )
    try:
        given = signature.output.model_validate(signature.run(context, config))
    except plugins.Failed as why:
        return Result("failed", one_line(str(why), 1000) or f"{visit.node.kind} failed.")
    except plugins.Blocked as why:
        raise Problem("blocked", one_line(str(why), 1000)) from None
    except plugins.NotYet as why:
        governor.step_aside(run)
        raise Waiting(str(why)) from None
    return Result("done", output=keepable(given.model_dump(mode="json"), "The output"))
