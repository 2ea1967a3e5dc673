from apps.orgs.adminsite import RevisionAdmin, register
from apps.policy import services
from apps.policy.models import PolicyRevision


@register(PolicyRevision)
class PolicyRevisionAdmin(RevisionAdmin):
    list_display = ["__str__", "org", "created_at"]
    save_with = services.publish_policy
