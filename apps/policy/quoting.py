"""The text of the rules that made a past ruling."""

from collections.abc import Mapping

from apps.policy.layers import BASELINE, Layer, Policy
from apps.policy.models import PolicyRevision
from apps.policy.statements import statements_in


def rules_as_written(
    names: list[str], *, revisions: Mapping[str, int], hashed_as: str
) -> dict[str, str]:
    """Each is empty if those revisions have another hash now, as after a change to the baseline."""
    written: dict[str, list[str]] = {name: [] for name in names}
    if policy := _policy_of(revisions, hashed_as):
        layers = {"org": [BASELINE, *policy.org.texts], "project": policy.project.texts}
        for whose, texts in layers.items():
            for statement in (each for text in texts for each in statements_in(text)):
                if (name := statement.name_in(whose)) in written:
                    written[name].append(statement.text)
    return {name: "\n\n".join(texts) for name, texts in written.items()}


def _policy_of(revisions: Mapping[str, int], hashed_as: str) -> Policy | None:
    """Several projects may have a revision of that number. The hash tells which it was."""
    stored = PolicyRevision.objects.all()
    org = stored.filter(project=None, number=revisions.get("org", 0)).first()
    projects = stored.exclude(project=None).filter(number=revisions.get("project", 0))
    layers = [revision.layer for revision in projects] or [Layer()]
    policies = (Policy(org.layer if org else Policy.org, layer) for layer in layers)
    return next((policy for policy in policies if policy.hash == hashed_as), None)
