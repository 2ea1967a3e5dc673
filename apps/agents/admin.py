from apps.agents import services
from apps.agents.models import AgentCard
from apps.orgs.adminsite import RevisionAdmin, register


@register(AgentCard)
class AgentCardAdmin(RevisionAdmin):
    list_display = ["name", "version", "work_type", "tool_profile", "description", "org"]
    ordering = ["name", "-version"]
    save_with = services.publish_card
