from django.contrib import admin
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import SimpleRouter

from apps.agents.api import AgentCardViewSet
from apps.audit.api import AuditViewSet
from apps.audit.views import published_keys
from apps.collab.api import ConsultationViewSet
from apps.console.api import PairingViewSet
from apps.integrations.api import (
    BindingViewSet,
    ConnectionViewSet,
    DeliveryViewSet,
    IdentityViewSet,
    ServiceViewSet,
    SourceViewSet,
)
from apps.learning.api import MemoryViewSet
from apps.memory.api import MemorySettingsViewSet, ObservationViewSet, RecollectionViewSet
from apps.observability.views import PROBES
from apps.orgs.adminsite import site
from apps.orgs.api import (
    ApiKeyViewSet,
    InvitationViewSet,
    MemberViewSet,
    SecretViewSet,
    SignInLinkViewSet,
)
from apps.orgs.rest import no_such_route
from apps.policy.api import HaltViewSet, PolicyViewSet
from apps.policy.views import cedar_schema
from apps.pools.api import MachineViewSet, PoolViewSet
from apps.profiles.api import (
    AssignmentViewSet,
    CapViewSet,
    PauseViewSet,
    ProfileViewSet,
    ProviderViewSet,
    TierViewSet,
)
from apps.profiles.pages import effective_profile_page
from apps.projects.api import EnvironmentViewSet, ProjectMemberViewSet, ProjectViewSet
from apps.repos.api import PullRequestViewSet, RepositoryViewSet
from apps.routing.api import DecisionViewSet, RoutingViewSet
from apps.sessions.api import AskViewSet, SessionViewSet
from apps.survival.api import SurvivalScanViewSet
from apps.swarm.api import AgentViewSet, MessageViewSet, SpawnKeyViewSet, SpawnLimitViewSet
from apps.terminal.api import RecordingPolicyViewSet
from apps.tickets.api import TicketViewSet, TrackerViewSet
from apps.usage.admin import usage_page
from apps.usage.api import UsageViewSet
from apps.witnesses.api import CheckpointStoreViewSet
from apps.workflows.api import RunViewSet
from apps.workflows.folders.api import FolderViewSet
from apps.workflows.library_api import DeploymentViewSet, WorkflowViewSet
from apps.workflows.schema_view import published_schema
from apps.workflows.triggers.api import FiringViewSet, SignalViewSet, TriggerViewSet
from apps.workflows.triggers.views import trigger_hook

admin.autodiscover()

api = SimpleRouter(use_regex_path=False)
for prefix, viewset in {
    "agents": AgentViewSet,
    "asks": AskViewSet,
    "assignments": AssignmentViewSet,
    "audit": AuditViewSet,
    "bindings": BindingViewSet,
    "caps": CapViewSet,
    "cards": AgentCardViewSet,
    "checkpoint-stores": CheckpointStoreViewSet,
    "connections": ConnectionViewSet,
    "consultations": ConsultationViewSet,
    "decisions": DecisionViewSet,
    "deliveries": DeliveryViewSet,
    "deployments": DeploymentViewSet,
    "environments": EnvironmentViewSet,
    "firings": FiringViewSet,
    "folder": FolderViewSet,
    "halts": HaltViewSet,
    "identities": IdentityViewSet,
    "invitations": InvitationViewSet,
    "keys": ApiKeyViewSet,
    "machines": MachineViewSet,
    "members": MemberViewSet,
    "memory": MemoryViewSet,
    "memory-settings": MemorySettingsViewSet,
    "messages": MessageViewSet,
    "observations": ObservationViewSet,
    "pairings": PairingViewSet,
    "pauses": PauseViewSet,
    "policies": PolicyViewSet,
    "pools": PoolViewSet,
    "profiles": ProfileViewSet,
    "project-members": ProjectMemberViewSet,
    "projects": ProjectViewSet,
    "providers": ProviderViewSet,
    "pull-requests": PullRequestViewSet,
    "recollections": RecollectionViewSet,
    "recording-policies": RecordingPolicyViewSet,
    "repositories": RepositoryViewSet,
    "routing": RoutingViewSet,
    "runs": RunViewSet,
    "secrets": SecretViewSet,
    "services": ServiceViewSet,
    "sessions": SessionViewSet,
    "sign-in-links": SignInLinkViewSet,
    "signals": SignalViewSet,
    "sources": SourceViewSet,
    "spawn-keys": SpawnKeyViewSet,
    "spawn-limits": SpawnLimitViewSet,
    "survival-scans": SurvivalScanViewSet,
    "tiers": TierViewSet,
    "tickets": TicketViewSet,
    "trackers": TrackerViewSet,
    "triggers": TriggerViewSet,
    "usage": UsageViewSet,
    "workflows": WorkflowViewSet,
}.items():
    api.register(prefix, viewset, basename=prefix)

urlpatterns = [
    path("", include("apps.console.urls")),
    path("", include("apps.integrations.urls")),
    path("", include("apps.sessions.urls")),
    path(".well-known/rensei/orgs/<uuid:org_id>/jwks.json", published_keys),
    path("admin/effective-profile/", effective_profile_page, name="effective-profile"),
    path("admin/usage/", usage_page, name="usage"),
    path("admin/", site.urls),
    path("api/v1/", include(api.urls)),
    re_path(r"^api/", no_such_route),
    *(path(route.lstrip("/"), view) for route, view in PROBES.items()),
    path("hooks/triggers/<uuid:trigger_id>/", trigger_hook, name="trigger-hook"),
    path("openapi.json", SpectacularJSONAPIView.as_view()),
    path("schemas/policy.cedarschema", cedar_schema, name="policy-schema"),
    path("schemas/workflow-v1.json", published_schema),
]
