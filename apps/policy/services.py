from dataclasses import replace
from uuid import UUID

from apps.audit import services as audit
from apps.core.errors import Refusal
from apps.core.locks import lock_until_commit
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person, require_org_admin
from apps.policy.layers import Layer, Policy
from apps.policy.models import PolicyRevision
from apps.projects.access import has_role, require_role
from apps.projects.models import Role


def may_publish(person: Person, project_id: UUID | None) -> bool:
    return has_role(person, project_id, Role.ADMIN) if project_id else person.is_org_admin


def prepare(revision: PolicyRevision, *, actor: Person) -> Policy:
    """Complete and check a draft. Returns what would be in force if it were published."""
    if revision.project_id:
        require_role(actor, revision.project_id, Role.ADMIN, "change its policy")
    else:
        require_org_admin(actor, "change the policy")
    earlier = PolicyRevision.objects.filter(org_id=revision.org_id).order_by("number")
    orgs = earlier.filter(project=None).last()
    last = earlier.filter(project=revision.project_id).last() if revision.project_id else orgs
    before = last.layer if last else Layer() if revision.project_id else Policy.org

    revision.number, revision.author = before.revision + 1, actor.user
    revision.text = revision.text.removeprefix("\ufeff")
    if revision.presets is None:
        revision.presets = list(before.presets)
    validate(revision, uniqueness=False)
    revision.presets = sorted(set(revision.presets))
    if not revision.project_id:
        return Policy(revision.layer)
    return replace(Policy(orgs.layer) if orgs else Policy(), project=revision.layer)


@unit_of_work
def publish_policy(
    revision: PolicyRevision, *, actor: Person, replacing: int | None = None
) -> PolicyRevision:
    """Put a policy in force, from the next tool call on."""
    lock_until_commit(f"policy:{revision.org_id}")
    policy = prepare(revision, actor=actor)
    if replacing not in (None, revision.number - 1):
        raise Refusal(
            "stale_revision",
            f"Revision {revision.number - 1} was published while you were editing. "
            "Read it, then publish again to replace it.",
        )
    revision.save()
    audit.append(
        actor,
        "policy.published",
        project=revision.project_id,
        number=revision.number,
        presets=revision.presets,
        policy=policy.hash,
    )
    return revision
