from uuid import uuid4

from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import models
from django.utils import timezone

from apps.core import crypto
from apps.core.isolation import RowLevelSecurity
from apps.core.models import Record, TenantModel
from apps.core.sealed import SealedField


class User(AbstractUser):
    """Someone who can sign in. One user may be a member of several orgs."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    home_org = models.ForeignKey(
        "Org", models.PROTECT, null=True, blank=True, editable=False, related_name="+"
    )
    """Set once an org's identity provider has signed them in. They then belong to no other."""

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="no_provider_signs_in_an_operator",
                condition=models.Q(is_superuser=False) | models.Q(home_org=None),
                violation_error_message="An org's provider has signed this account in, so it "
                "cannot be an operator's. Make them another account.",
            )
        ]

    @property
    def is_operator(self) -> bool:
        """Operators run the installation: they see every org and may grant host access."""
        return self.is_active and self.is_superuser


class Org(Record):
    name = models.CharField(max_length=200)
    slug = models.SlugField(unique=True)
    requires_mfa = models.BooleanField(
        "requires MFA",
        db_default=False,
        default=False,
        help_text="Members give a code from an authenticator app when they sign in.",
    )
    requires_sso = models.BooleanField(
        "requires single sign-on",
        db_default=False,
        default=False,
        help_text="The org's identity provider vouches for each sign-in.",
    )

    class Meta:
        verbose_name = "organisation"
        constraints = [RowLevelSecurity(name="orgs_org_isolated", column="id")]

    def __str__(self) -> str:
        return self.name


class SignInRules(Org):
    """The part of an org that its owners set."""

    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = "sign-in rules"


class OrgRole(models.TextChoices):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"


class Member(TenantModel):
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=10, choices=OrgRole, default=OrgRole.MEMBER)
    is_active = models.BooleanField(default=True, help_text="Clear this to end all their access.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "user"], name="one_membership")]

    def __str__(self) -> str:
        return self.user.username

    def clean(self) -> None:
        super().clean()
        if self.user_id and self.user.home_org_id not in (None, self.org_id):
            raise ValidationError(
                "This account belongs to another organisation's single sign-on. Use a new account."
            )


class Scope(models.TextChoices):
    READ = "read", "read: see runs, tickets and configuration"
    RUN = "run", "run: start, steer, retry and cancel work"
    SIGNOFF = "signoff", "signoff: approve, or request changes"
    CONFIGURE = "configure", "configure: change workflows, policies, models and secrets"
    KEYS = "keys", "keys: make keys no wider than this one, and revoke keys"
    AUDIT = "audit", "audit: read the chain"


class ApiKey(TenantModel):
    """Acts as its member, within its scopes. Only its hash is kept."""

    PREFIX = "rensei_key_"

    member = models.ForeignKey(Member, models.PROTECT, related_name="api_keys")
    name = models.CharField(max_length=100)
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    ends_with = models.CharField(max_length=4, editable=False)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)
    scopes = ArrayField(
        models.CharField(max_length=20, choices=Scope),
        null=True,
        blank=True,
        help_text="With none, the key can do all that its member can.",
    )
    expires_at = models.DateTimeField(null=True, blank=True, editable=False)
    last_used_at = models.DateTimeField(
        null=True, blank=True, editable=False, help_text="To within 5 minutes."
    )

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class SignInLink(TenantModel):
    PREFIX = "rensei_link_"

    member = models.ForeignKey(Member, models.PROTECT, related_name="+")
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Sign-in link for {self.member}"


class Invitation(TenantModel):
    """Whoever holds its link may join, once. Only the link's hash is kept."""

    PREFIX = "rensei_invite_"

    name = models.CharField("for", max_length=200, help_text="A note of whom it is meant for.")
    role = models.CharField(max_length=10, choices=OrgRole, default=OrgRole.MEMBER)
    email = models.EmailField(blank=True, help_text="If mail is set up, a link is sent here.")
    invited_by = models.ForeignKey(User, models.PROTECT, related_name="+", editable=False)
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    mailed_token_hash = models.CharField(max_length=64, blank=True, db_index=True, editable=False)
    mailed_at = models.DateTimeField(null=True, blank=True, editable=False)
    mail_problem = models.TextField(blank=True, editable=False)
    expires_at = models.DateTimeField(editable=False)
    accepted_at = models.DateTimeField(null=True, blank=True, editable=False)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.accepted_at or self.revoked_at:
            return "accepted" if self.accepted_at else "revoked"
        return "open" if self.expires_at > timezone.now() else "expired"


class IdentityProvider(TenantModel):
    """An org's OpenID Connect provider."""

    name = models.CharField(max_length=40, help_text="What people call it.")
    issuer = models.CharField(
        max_length=500,
        validators=[URLValidator(["https", "http"])],
        help_text="Exactly as its ID tokens have it in `iss`.",
    )
    client_id = models.CharField("client ID", max_length=500)
    ciphertext = SealedField(editable=False)
    is_private = models.BooleanField(
        "private address",
        blank=True,
        default=False,
        help_text="An operator's grant: the issuer's host may be private, and may use plain http.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org"], name="one_identity_provider")]

    def __str__(self) -> str:
        return self.name

    def reveal(self) -> str:
        return crypto.decrypt(self.ciphertext, bound_to=self.id).decode()


class LinkedIdentity(TenantModel):
    """Who a member is to their org's identity provider."""

    provider = models.ForeignKey(IdentityProvider, models.PROTECT, related_name="identities")
    member = models.OneToOneField(Member, models.PROTECT, related_name="+")
    subject = models.CharField(max_length=255)

    class Meta:
        verbose_name_plural = "linked identities"
        constraints = [
            models.UniqueConstraint(fields=["provider", "subject"], name="one_member_per_subject")
        ]

    def __str__(self) -> str:
        return f"{self.member} at {self.provider}"


class Secret(TenantModel):
    name = models.SlugField(max_length=100)
    ciphertext = SealedField(editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "name"], name="one_secret_per_name")]

    def __str__(self) -> str:
        return self.name

    def reveal(self) -> str:
        return crypto.decrypt(self.ciphertext, bound_to=self.id).decode()
