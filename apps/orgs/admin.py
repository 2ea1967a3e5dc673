from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm
from unfold.widgets import UnfoldAdminPasswordWidget

from apps.orgs import services
from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, operator_in_org_of, register
from apps.orgs.models import ApiKey, Member, Org, Secret, SignInLink, User


@register(Org)
class OrgAdmin(ConfigurationAdmin):
    list_display = ["name", "slug", "created_at"]
    save_with = services.save_org


@register(User)
class UserAdmin(DjangoUserAdmin, ConfigurationAdmin):
    form = UserChangeForm
    add_form = UserCreationForm
    change_password_form = AdminPasswordChangeForm
    fieldsets = [(None, {"fields": ["username", "password", "email", "is_active", "is_superuser"]})]
    list_display = ["username", "email", "is_active", "is_superuser"]
    list_filter = ["is_active", "is_superuser"]
    save_with = services.save_user


@register(Member)
class MemberAdmin(ConfigurationAdmin):
    list_display = ["user", "org", "role", "is_active"]
    save_with = services.save_member


@register(ApiKey)
class ApiKeyAdmin(RecordAdmin):
    list_display = ["name", "org", "member", "ends_with", "created_at", "revoked_at"]
    actions = ["revoke"]

    @admin.action(description="Revoke the selected keys")
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        for key in keys:
            with operator_in_org_of(request, key) as actor:
                services.revoke_api_key(actor=actor, key_id=key.id)


@register(SignInLink)
class SignInLinkAdmin(RecordAdmin):
    list_display = ["member", "org", "expires_at", "used_at"]


class SecretForm(forms.ModelForm):
    value = forms.CharField(widget=UnfoldAdminPasswordWidget, help_text="Never shown again.")

    class Meta:
        model = Secret
        fields = ["org", "name"]


@register(Secret)
class SecretAdmin(ConfigurationAdmin):
    form = SecretForm
    list_display = ["name", "org", "created_at"]
    delete_with = services.delete_secret

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["org", "name"] if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        with operator_in_org_of(request, obj) as actor:
            value = form.cleaned_data["value"]
            obj.pk = services.set_secret(actor=actor, name=obj.name, value=value).pk
