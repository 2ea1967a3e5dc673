from typing import Any

from django.http import HttpRequest

from apps.orgs.adminsite import RevisionAdmin, is_operator, register
from apps.policy import services
from apps.policy.models import PolicyRevision


@register(PolicyRevision)
class PolicyRevisionAdmin(RevisionAdmin):
    list_display = ["__str__", "org", "created_at"]
    save_with = services.publish_policy

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """A revision replaces the one in force, so it starts from that one's text."""
        latest = PolicyRevision.objects.order_by("number").last()
        return {"text": latest.text} if latest and not is_operator(request) else {}
