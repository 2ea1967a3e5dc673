from django.db.models import Max

from apps.audit import services as audit
from apps.core.locks import lock_until_commit
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person, require_org_admin
from apps.policy.judge import policy_hash
from apps.policy.models import PolicyRevision


@unit_of_work
def publish_policy(revision: PolicyRevision, *, actor: Person) -> PolicyRevision:
    """Put a policy in force, from the next tool call on."""
    require_org_admin(actor, "change the policy")
    lock_until_commit(f"policy:{revision.org_id}")
    earlier = PolicyRevision.objects.filter(org_id=revision.org_id)
    revision.number = earlier.aggregate(last=Max("number", default=0))["last"] + 1
    revision.text = revision.text.removeprefix("\ufeff")
    validate(revision)
    revision.save()
    audit.append(
        actor, "policy.published", number=revision.number, policy=policy_hash(revision.text)
    )
    return revision
