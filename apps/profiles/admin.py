from typing import Any

from django import forms
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminSelectWidget

from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, RevisionAdmin, register
from apps.profiles import pauses, services, tiers
from apps.profiles.models import (
    Assignment,
    Budget,
    Cap,
    DailySpend,
    ModelCall,
    Pause,
    Profile,
    Provider,
    Tier,
    provider_choices,
)

_USAGE_LINK = "admin/usage_link.html"


@register(Provider)
class ProviderAdmin(ConfigurationAdmin):
    list_display = ["name", "price_list", "org"]
    only_operators_write = True
    save_with = services.save_provider
    delete_with = services.delete_provider

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name"] if obj else []  # Profiles refer to it by name.


def _every_provider() -> list[tuple[str, str]]:
    added = Provider.objects.order_by("name").values_list("name", "name").distinct()
    return [*provider_choices(), *added]


class ProfileForm(forms.ModelForm):
    provider = forms.ChoiceField(choices=_every_provider, widget=UnfoldAdminSelectWidget)


@register(Profile)
class ProfileAdmin(ConfigurationAdmin):
    form = ProfileForm
    list_display = ["name", "provider", "model", "is_active", "org"]
    operator_fields = ["base_url"]
    save_with = services.save_profile
    delete_with = services.delete_profile


@register(Tier)
class TierAdmin(ConfigurationAdmin):
    list_display = ["name", "profile", "harness", "roles", "org"]
    save_with = tiers.save_tier
    delete_with = tiers.delete_tier


@register(Assignment)
class AssignmentAdmin(ConfigurationAdmin):
    list_display = ["__str__", "org", "project", "work_type"]
    save_with = services.save_assignment
    delete_with = services.delete_assignment


@register(Cap)
class CapAdmin(ConfigurationAdmin):
    list_display = ["__str__", "limit_usd", "limit_tokens", "spent", "org"]
    list_before_template = _USAGE_LINK
    save_with = services.save_cap
    delete_with = services.delete_cap

    def spent(self, cap: Cap) -> str:
        return cap.spend().cost


@register(Pause)
class PauseAdmin(RevisionAdmin):
    list_display = ["provider", "secret_name", "until", "said", "org"]
    ordering = ["-until"]
    delete_with = pauses.lift_pause

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


@register(DailySpend)
class DailySpendAdmin(RecordAdmin):
    list_display = ["day", "cost", "tokens", "project", "org"]
    list_before_template = _USAGE_LINK


@register(Budget)
class BudgetAdmin(RecordAdmin):
    list_display = ["__str__", "tokens", "org", "created_at"]


@register(ModelCall)
class ModelCallAdmin(RecordAdmin):
    list_display = ["__str__", "input_tokens", "output_tokens", "cost_usd", "fault", "created_at"]
    list_before_template = _USAGE_LINK
