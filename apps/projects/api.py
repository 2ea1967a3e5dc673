from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers

from apps.orgs.rest import ConfigurationViewSet, Deletable, OwnedSerializer
from apps.projects import access, selectors, services
from apps.projects.models import Environment, Project, ProjectMember


class ProjectSerializer(OwnedSerializer):
    slug = serializers.SlugField(required=False, help_text="By default, made from the name.")

    class Meta(OwnedSerializer.Meta):
        model = Project


class ProjectViewSet(ConfigurationViewSet):
    serializer_class = ProjectSerializer
    rows_for = access.projects_for
    save_with = services.save_project


class ProjectMemberSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = ProjectMember


class ProjectMemberViewSet(Deletable, ConfigurationViewSet):
    serializer_class = ProjectMemberSerializer
    rows_for = selectors.project_members_for
    save_with = services.save_project_member
    delete_with = services.remove_project_member


class EnvironmentSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Environment


class EnvironmentQuerySerializer(serializers.Serializer):
    name = serializers.CharField(required=False)
    project = serializers.CharField(required=False, source="project__slug")
    repository = serializers.CharField(required=False, source="repository__location")


@extend_schema_view(list=extend_schema(parameters=[EnvironmentQuerySerializer]))
class EnvironmentViewSet(ConfigurationViewSet):
    serializer_class = EnvironmentSerializer
    query_serializer_class = EnvironmentQuerySerializer
    rows_for = selectors.environments_for
    save_with = services.save_environment
