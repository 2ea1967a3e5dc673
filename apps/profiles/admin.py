from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register
from apps.profiles import services
from apps.profiles.models import Assignment, Budget, ModelCall, Profile


@register(Profile)
class ProfileAdmin(ConfigurationAdmin):
    list_display = ["name", "provider", "model", "is_active", "org"]
    save_with = services.save_profile
    delete_with = services.delete_profile


@register(Assignment)
class AssignmentAdmin(ConfigurationAdmin):
    list_display = ["__str__", "org", "project", "work_type"]
    save_with = services.save_assignment
    delete_with = services.delete_assignment


@register(Budget)
class BudgetAdmin(RecordAdmin):
    list_display = ["__str__", "tokens", "org", "created_at"]


@register(ModelCall)
class ModelCallAdmin(RecordAdmin):
    list_display = ["__str__", "input_tokens", "output_tokens", "cost_usd", "fault", "created_at"]
