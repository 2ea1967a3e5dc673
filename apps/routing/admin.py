from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register
from apps.routing import switches
from apps.routing.models import Decision, Evidence, KillSwitch, Posterior, Reward, RoutingPolicy


@register(RoutingPolicy)
class RoutingPolicyAdmin(ConfigurationAdmin):
    list_display = ["__str__", "org"]
    save_with = switches.save_routing_policy


@register(KillSwitch)
class KillSwitchAdmin(RecordAdmin):
    list_display = ["__str__", "created_at"]


@register(Decision)
class DecisionAdmin(RecordAdmin):
    list_display = ["__str__", "scope", "basis", "project", "org", "created_at"]


@register(Evidence)
class EvidenceAdmin(RecordAdmin):
    list_display = ["__str__", "decision", "org", "created_at"]


@register(Reward)
class RewardAdmin(RecordAdmin):
    list_display = ["__str__", "decision", "org", "created_at"]


@register(Posterior)
class PosteriorAdmin(RecordAdmin):
    list_display = ["__str__", "successes", "failures", "rewards", "org"]
