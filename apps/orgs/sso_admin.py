from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from unfold.widgets import UnfoldAdminPasswordWidget

from apps.orgs import sso
from apps.orgs.adminsite import ConfigurationAdmin, RevisionAdmin, acting_on, register
from apps.orgs.models import IdentityProvider, LinkedIdentity, SignInRules


@register(SignInRules)
class SignInRulesAdmin(ConfigurationAdmin):
    """A view of the org's own row, which row-level security holds."""

    list_display = fields = ["name", "requires_mfa", "requires_sso"]
    readonly_fields = ["name"]
    save_with = sso.save_rules

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    has_change_permission = has_view_permission

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


class IdentityProviderForm(forms.ModelForm):
    client_secret = forms.CharField(
        widget=UnfoldAdminPasswordWidget,
        required=False,
        max_length=4096,
        help_text="Never shown again. Leave it empty to keep the one that is stored.",
    )

    class Meta:
        model = IdentityProvider
        fields = ["org", "name", "issuer", "client_id", "is_private"]


@register(IdentityProvider)
class IdentityProviderAdmin(ConfigurationAdmin):
    form = IdentityProviderForm
    list_display = ["name", "issuer", "org"]
    fields = ["org", "name", "issuer", "client_id", "client_secret", "is_private", "redirect_uri"]
    readonly_fields = ["redirect_uri"]
    operator_fields = ["is_private"]
    delete_with = sso.delete_provider

    @admin.display(description="Redirect URI")
    def redirect_uri(self, provider: IdentityProvider) -> str:
        slug = provider.org.slug if provider.org_id else "ORG-SLUG"
        return settings.RENSEI_PUBLIC_URL + reverse("sso-callback", args=[slug])

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        with acting_on(request, obj) as actor:
            sso.save_provider(obj, actor=actor, secret=form.cleaned_data["client_secret"])


@register(LinkedIdentity)
class LinkedIdentityAdmin(RevisionAdmin):
    list_display = fields = ["member", "provider", "subject", "created_at", "org"]
    delete_with = sso.unlink_identity

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False
