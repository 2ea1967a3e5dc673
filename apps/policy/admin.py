from typing import Any

from django.http import HttpRequest

from apps.orgs.adminsite import RecordAdmin, RevisionAdmin, is_operator, register
from apps.policy import services
from apps.policy.models import Halt, PolicyRevision


@register(PolicyRevision)
class PolicyRevisionAdmin(RevisionAdmin):
    list_display = ["__str__", "project", "org", "created_at"]
    save_with = services.publish_policy

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """A revision replaces the one in force, so it starts from the org's text."""
        latest = PolicyRevision.objects.filter(project=None).order_by("number").last()
        return {"text": latest.text} if latest and not is_operator(request) else {}


@register(Halt)
class HaltAdmin(RecordAdmin):
    list_display = ["__str__", "org", "created_at", "lifted_at"]
