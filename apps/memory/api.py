from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.errors import NotFound
from apps.memory import selectors, services
from apps.memory.models import Citation, Kind, MemorySettings, Observation, Recollection, Source
from apps.memory.recall import MAX_QUERY_CHARACTERS, recall
from apps.orgs.access import Person
from apps.orgs.rest import ConfigurationViewSet, Deletable, OwnedSerializer, ReadViewSet
from apps.projects.access import projects_for
from apps.projects.models import Project

_WRITTEN = ["project", "kind", "text", "paths", "is_pinned"]
_NOTED = ["id", "source", "author", "about", "repository", "entities", "citations", "times_seen"]
_NOTED += ["is_unmerged", "gone_since", "created_at", "updated_at"]


def project_named(person: Person, slug: str) -> Project:
    if (project := projects_for(person).filter(slug=slug).first()) is None:
        raise NotFound("project")
    return project


class CitationSerializer(serializers.ModelSerializer):
    session = serializers.UUIDField(source="session_id", allow_null=True)
    run = serializers.UUIDField(source="run_id", allow_null=True)

    class Meta:
        model = Citation
        fields = ["session", "run", "created_at"]


class ObservationSerializer(serializers.ModelSerializer):
    author = serializers.CharField(source="author.user.username", read_only=True, allow_null=True)
    paths = serializers.ListField(child=serializers.CharField(), required=False)
    citations = CitationSerializer(many=True, read_only=True)

    class Meta:
        model = Observation
        fields = [*_WRITTEN, *_NOTED]
        read_only_fields = _NOTED


class ObservationQuery(serializers.Serializer):
    project = serializers.SlugField(source="project__slug", required=False)
    kind = serializers.ChoiceField(Kind.choices, required=False)
    source = serializers.ChoiceField(Source.choices, required=False)  # type: ignore[assignment]


class MemorySearch(serializers.Serializer):
    project = serializers.SlugField()
    q = serializers.CharField(max_length=MAX_QUERY_CHARACTERS)


class FoundSerializer(serializers.Serializer):
    results = ObservationSerializer(many=True)
    used_vectors = serializers.BooleanField()
    notice = serializers.CharField(help_text="Why the search was by text alone.")


class ObservationViewSet(Deletable, ConfigurationViewSet):
    """What each project has learnt."""

    serializer_class = ObservationSerializer
    query_serializer_class = ObservationQuery
    rows_for = selectors.observations_for
    delete_with = services.delete_observation

    def perform_create(self, serializer: Any) -> None:
        written = Observation(**serializer.validated_data)
        serializer.instance = services.add_observation(written, actor=self.person)

    def perform_update(self, serializer: Any) -> None:
        changes = {k: v for k, v in serializer.validated_data.items() if k != "project"}
        serializer.instance = services.amend_observation(
            serializer.instance.id, actor=self.person, **changes
        )

    @extend_schema(parameters=[MemorySearch], responses=FoundSerializer)
    @action(detail=False)
    def search(self, request: Request) -> Response:
        """Ranked as for a session, best first."""
        asked = self.parsed(MemorySearch, request.query_params)
        found = recall(project_named(self.person, asked["project"]).id, asked["q"])
        shown = {
            "results": selectors.in_full(found.observations),
            "used_vectors": found.used_vectors,
            "notice": selectors.search_notice(),
        }
        return Response(FoundSerializer(shown).data)


class RecollectionSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Recollection


class RecollectionQuery(serializers.Serializer):
    session = serializers.UUIDField(source="session_id", required=False)


class RecollectionViewSet(ReadViewSet):
    """Which observations each session was given."""

    serializer_class = RecollectionSerializer
    query_serializer_class = RecollectionQuery
    rows_for = selectors.recollections_for


class MemorySettingsSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = MemorySettings
        extra_kwargs: dict[str, Any] = {"project": {"validators": []}}


class MemorySettingsViewSet(ConfigurationViewSet):
    """One for each project. A project that has none has the defaults."""

    serializer_class = MemorySettingsSerializer
    rows_for = selectors.settings_for
    save_with = services.save_settings
