from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from unfold.decorators import display
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm
from unfold.widgets import (
    UnfoldAdminCheckboxSelectMultipleWidget,
    UnfoldAdminIntegerFieldWidget,
    UnfoldAdminPasswordWidget,
)

from apps.orgs import accounts, invitations, keys, services, sso_admin  # noqa: F401
from apps.orgs.access import Person
from apps.orgs.adminsite import (
    ConfigurationAdmin,
    RecordAdmin,
    RevisionAdmin,
    acting_on,
    is_operator,
    page,
    register,
)
from apps.orgs.models import ApiKey, Invitation, Member, Org, Scope, Secret, SignInLink, User


@register(Org)
class OrgAdmin(ConfigurationAdmin):
    list_display = ["name", "slug", "created_at"]
    fields = ["name", "slug"]
    only_operators_write = True
    save_with = services.save_org


@register(User)
class UserAdmin(DjangoUserAdmin, ConfigurationAdmin):  # type: ignore[misc]
    form = UserChangeForm
    add_form = UserCreationForm
    change_password_form = AdminPasswordChangeForm
    fieldsets = [(None, {"fields": ["username", "password", "email", "is_active", "is_superuser"]})]
    list_display = ["username", "email", "is_active", "is_superuser"]
    list_filter = ["is_active", "is_superuser"]
    actions = ["reset_mfa"]
    save_with = services.save_user

    @admin.action(description="Remove the selected users' authenticators", permissions=["change"])
    def reset_mfa(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            with acting_on(request, user) as actor:
                if accounts.reset_mfa(user, actor=actor):
                    self.message_user(request, f"{user} has no authenticator now.")

    def user_change_password(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        response = super().user_change_password(request, *args, **kwargs)
        if response.status_code == 302:
            with acting_on(request, user := User.objects.get(id=kwargs["id"])) as actor:
                accounts.note_new_password(user, actor=actor)
        return response


@register(Member)
class MemberAdmin(ConfigurationAdmin):
    list_display = ["user", "org", "role", "is_active"]
    list_before_template = "admin/invite_link.html"
    search_fields = ["user__username"]
    operator_fields = ["user"]
    save_with = services.save_member

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["org", *(["user"] if is_operator(request) else []), "role", "is_active"]


class _ShownOnceAdmin(RevisionAdmin):
    """Its token is in the reply to the form and nowhere else: a message would be stored."""

    ordering = ["-created_at"]
    actions = ["revoke"]
    advice: str

    def issue(self, wanted: Any, actor: Person) -> tuple[Any, str]:
        raise NotImplementedError

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        with acting_on(request, obj) as actor:
            made, obj.shown_once = self.issue(obj, actor)
        obj.pk = made.pk

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kw: Any) -> Any:
        only_save = {"show_save_and_add_another": False, "show_save_and_continue": False}
        return super().render_change_form(request, context | only_save, *args, **kw)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any) -> HttpResponse:
        context = {"token": obj.shown_once, "advice": self.advice, "opts": self.opts}
        return page(request, "shown_once", title=str(obj), **context)


@register(Invitation)
class InvitationAdmin(_ShownOnceAdmin):
    list_display = ["name", "role", "standing", "invited_by", "expires_at", "mail", "org"]
    advice = (
        f"Send them this link. It works once, for {invitations.LIFETIME.days} days, and whoever "
        "opens it can join. A plain member then needs a role under Project members."
    )

    @display(description="State", label={"open": "info", "accepted": "success"})
    def standing(self, invitation: Invitation) -> str:
        return invitation.state

    def mail(self, invitation: Invitation) -> str:
        return "Sent" if invitation.mailed_at else invitation.mail_problem

    def issue(self, wanted: Invitation, actor: Person) -> tuple[Invitation, str]:
        made, token = invitations.invite(
            actor=actor, name=wanted.name, role=wanted.role, email=wanted.email
        )
        return made, settings.RENSEI_PUBLIC_URL + reverse("join", args=[token])

    @admin.action(description="Revoke the selected invitations")
    def revoke(self, request: HttpRequest, chosen: QuerySet[Invitation]) -> None:
        for invitation in chosen:
            with acting_on(request, invitation) as actor:
                invitations.revoke_invitation(invitation, actor=actor)


class ApiKeyForm(forms.ModelForm):
    scopes = forms.MultipleChoiceField(
        choices=Scope.choices,
        required=False,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        help_text="With none, the key can do all that you can.",
    )
    days = forms.IntegerField(
        label="Expires after",
        min_value=1,
        required=False,
        widget=UnfoldAdminIntegerFieldWidget,
        help_text="In days. If empty, it never expires.",
    )

    def save(self, commit: bool = True) -> ApiKey:
        days = self.cleaned_data["days"]
        self.instance.expires_in_seconds = days and days * 86_400
        return super().save(commit)


@register(ApiKey)
class ApiKeyAdmin(_ShownOnceAdmin):
    form = ApiKeyForm
    list_display = [
        *("name", "org", "member", "ends_with", "standing"),
        *("allows", "expires_at", "last_used_at"),
    ]
    advice = "This key acts as you. Give it to the command line as RENSEI_API_KEY."

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        if obj:
            return [*self.list_display, "created_at", "revoked_at"]
        return ["org", "name", "scopes", "days"]

    @display(description="State", label={"active": "success"})
    def standing(self, key: ApiKey) -> str:
        return key.state

    @display(description="Scopes")
    def allows(self, key: ApiKey) -> str:
        return ", ".join(key.scopes or ["everything"])

    def issue(self, wanted: Any, actor: Person) -> tuple[ApiKey, str]:
        return keys.create_api_key(
            actor=actor,
            name=wanted.name,
            scopes=wanted.scopes or None,
            expires_in_seconds=wanted.expires_in_seconds,
        )

    @admin.action(description="Revoke the selected keys")
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> None:
        for key in chosen:
            with acting_on(request, key) as actor:
                keys.revoke_api_key(actor=actor, key_id=key.id)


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
        with acting_on(request, obj) as actor:
            value = form.cleaned_data["value"]
            obj.pk = services.set_secret(actor=actor, name=obj.name, value=value).pk
