"""A model as a person names it on the command line: checked, then kept as a profile."""

from dataclasses import dataclass, field

from apps.audit import secret_use
from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.tenancy import require_org_id
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person, require_operator, require_org_admin
from apps.orgs.services import set_secret
from apps.profiles.credentials import CLOUD_ADVICE, is_well_formed
from apps.profiles.models import Profile, Provider
from apps.profiles.preflight import check_model
from apps.profiles.providers import CatalogEntry
from apps.profiles.selectors import key_for
from apps.profiles.services import save_profile

_CLAUDE_SUBSCRIPTION_TOKEN = "sk-ant-oat"


@dataclass(frozen=True)
class ModelChoice:
    provider: str
    model: str
    base_url: str = ""
    region: str = ""
    api_key: str = field(default="", repr=False)
    cloud_credentials: str = field(default="", repr=False)

    @property
    def key(self) -> str:
        return self.api_key or self.cloud_credentials

    @property
    def auth_mode(self) -> Profile.Auth:
        in_the_cloud = self.cloud_credentials and not self.api_key
        return Profile.Auth.CLOUD if in_the_cloud else Profile.Auth.API_KEY

    @property
    def profile_name(self) -> str:
        region = f" in {self.region}" if self.region else ""
        server = f" at {self.base_url}" if self.base_url else ""
        return f"{self.provider}:{self.model}{region}{server}"

    @property
    def secret_name(self) -> str:
        """A key is kept per server, so that one is never sent to another's."""
        server = f"-{digest(self.base_url)[:8]}" if self.base_url else ""
        return f"{self.provider}{server}-{self.auth_mode.replace('_', '-')}"


def _entry_for(choice: ModelChoice) -> CatalogEntry:
    catalog = Provider.catalog(require_org_id())
    if choice.provider not in catalog:
        raise Invalid(
            "unknown_provider",
            f"There is no provider {choice.provider!r}. Use one of {', '.join(catalog)}; "
            "`local` with --base-url is any OpenAI-compatible server.",
        )
    return catalog[choice.provider]


def _profile_for(choice: ModelChoice) -> Profile:
    stored = Profile.objects.filter(org_id=require_org_id(), name=choice.profile_name).first()
    keyless = choice.base_url or _entry_for(choice).is_private
    profile = stored or Profile(
        name=choice.profile_name,
        provider=choice.provider,
        model=choice.model,
        base_url=choice.base_url,
        region=choice.region,
        auth_mode=Profile.Auth.NONE if keyless else Profile.Auth.API_KEY,
        secret_name=choice.secret_name,
    )
    if choice.key:
        profile.auth_mode, profile.secret_name = choice.auth_mode, choice.secret_name
    return profile


def check_choice(choice: ModelChoice, *, actor: Person) -> None:
    """Ask the provider whether this key and this model will do. Nothing is stored."""
    entry, profile = _entry_for(choice), _profile_for(choice)
    if profile._state.adding or choice.key:
        require_org_admin(actor, "add a model or a key")
    if profile._state.adding and (choice.base_url or entry.is_private):
        require_operator(actor, "use a model at another URL")
    validate(profile, uniqueness=False)
    access, variable = profile.access(), entry.key_variables[0]
    assert access is not None
    if (key := choice.key or key_for(access)) is None:
        others = ", or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" if entry.aws_service else ""
        raise Invalid("no_key", f"There is no key for {choice.provider}. Set {variable}{others}.")
    if not is_well_formed(access, key):
        if access.aws_service:
            raise Invalid("wrong_key", f"cloud_credentials is malformed. {CLOUD_ADVICE}")
        raise Invalid("wrong_key", f"The key holds characters that no key has. Check {variable}.")
    if key.startswith(_CLAUDE_SUBSCRIPTION_TOKEN):
        raise Invalid(
            "subscription_token",
            "Anthropic's terms do not let a platform use a Claude subscription's token. "
            f"Put an API key in {variable}.",
        )
    if access.secret_name and not choice.key:
        secret_use.note(actor, access.secret_name, purpose="model_check")
    check_model(access, key=key, lists_models=entry.lists_models)


@unit_of_work
def adopt_choice(choice: ModelChoice, *, actor: Person) -> Profile:
    """Keep a checked choice as a profile, with its key as a secret."""
    lock_until_commit(f"profiles:{require_org_id()}")
    profile = _profile_for(choice)
    if choice.key:
        set_secret(actor=actor, name=profile.secret_name, value=choice.key)
    return save_profile(profile, actor=actor) if profile._state.adding or choice.key else profile
