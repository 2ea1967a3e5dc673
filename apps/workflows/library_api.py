"""A project's workflows, their revisions and their deployments, over REST."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.errors import NotFound
from apps.orgs.rest import ReadViewSet, TextField
from apps.projects.models import DEFAULT_ENVIRONMENT
from apps.projects.selectors import environment_named, project_named
from apps.workflows import library, selectors
from apps.workflows.api import OrderSerializer, RunDetailSerializer
from apps.workflows.models import Deployment, Revision, Workflow


def _number(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=2**31 - 1, **options)


class RevisionSerializer(serializers.ModelSerializer):
    author = serializers.CharField(source="author.user.username", allow_null=True)

    class Meta:
        model = Revision
        fields = ["id", "workflow", "name", "number", "digest", "note", "author", "created_at"]


class RevisionDetailSerializer(RevisionSerializer):
    class Meta(RevisionSerializer.Meta):
        fields = [*RevisionSerializer.Meta.fields, "source"]


class DeploymentSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="workflow.name")
    environment_name = serializers.CharField(source="environment.name")
    revision = serializers.IntegerField(source="revision.number")

    class Meta:
        model = Deployment
        fields = ["id", "workflow", "name", "environment", "environment_name", "revision"]
        fields += ["is_active", "budget_usd", "deployed_by", "created_at"]


class WorkflowSerializer(serializers.ModelSerializer):
    project_slug = serializers.CharField(source="project.slug")
    revision = serializers.IntegerField(source="latest_number", help_text="The latest.")
    deployments = DeploymentSerializer(many=True)

    class Meta:
        model = Workflow
        fields = ["id", "project", "project_slug", "name", "revision", "deployments", "created_at"]


class WorkflowDetailSerializer(WorkflowSerializer):
    source = serializers.CharField(source="latest.source")  # type: ignore[assignment]

    class Meta(WorkflowSerializer.Meta):
        fields = [*WorkflowSerializer.Meta.fields, "source"]


class WorkflowQuerySerializer(serializers.Serializer):
    project = serializers.CharField(required=False, source="project__slug")
    name = serializers.CharField(required=False)


class SavingSerializer(serializers.Serializer):
    project = serializers.CharField(max_length=80, help_text="Its slug or its id.")
    source = TextField(help_text="YAML. Its metadata.name names the workflow.")  # type: ignore[assignment]
    note = TextField(required=False)
    based_on = _number(
        required=False, allow_null=True, help_text="Refuse unless this is the latest. 0 for none."
    )


class ComparisonSerializer(serializers.Serializer):
    old = _number(default=None, help_text="By default, the one before `new`.")
    new = _number(default=None, help_text="By default, the latest.")


class RevisionDiffSerializer(serializers.Serializer):
    old = serializers.IntegerField()
    new = serializers.IntegerField()
    text = serializers.CharField()


class RollbackSerializer(serializers.Serializer):
    to = _number(help_text="The revision whose text becomes the next one.")


class DeployedOrderSerializer(OrderSerializer):
    repository = project = workflow = deployed = None  # type: ignore[assignment]


@extend_schema_view(list=extend_schema(parameters=[WorkflowQuerySerializer]))
class WorkflowViewSet(ReadViewSet):
    serializer_class = WorkflowSerializer
    detail_serializer_class = WorkflowDetailSerializer
    query_serializer_class = WorkflowQuerySerializer
    rows_for = selectors.workflows_with_deployments_for

    @extend_schema(request=SavingSerializer, responses={201: WorkflowDetailSerializer})
    def create(self, request: Request) -> Response:
        """Save a text as its workflow's next revision, unless it is the latest already."""
        given = self.parsed(SavingSerializer)
        project = project_named(self.person, given.pop("project"))
        revision = library.save_workflow(actor=self.person, project=project, **given)
        return self._workflow_of(revision, status=201)

    @extend_schema(responses=RevisionSerializer(many=True))
    @action(detail=True)
    def revisions(self, request: Request, pk: UUID) -> Response:
        revisions = self.get_object().revisions.select_related("author__user").defer("source")
        page = self.paginate_queryset(revisions)
        return self.get_paginated_response(RevisionSerializer(page, many=True).data)

    @extend_schema(responses=RevisionDetailSerializer)
    @action(detail=True, url_path="revisions/<int:number>")
    def revision(self, request: Request, pk: UUID, number: int) -> Response:
        revision = library.revision_of(self.get_object(), number)
        return Response(RevisionDetailSerializer(revision).data)

    @extend_schema(parameters=[ComparisonSerializer], responses=RevisionDiffSerializer)
    @action(detail=True)
    def diff(self, request: Request, pk: UUID) -> Response:
        numbers = self.parsed(ComparisonSerializer, request.query_params)
        old, new = library.revisions_to_compare(self.get_object(), **numbers)
        text = library.diff_between(old, new)
        return Response({"old": old.number, "new": new.number, "text": text})

    @extend_schema(request=RollbackSerializer)
    @action(detail=True, methods=["post"])
    def rollback(self, request: Request, pk: UUID) -> Response:
        """Save an old text as the next revision, and deploy it wherever the latest ran."""
        given = self.parsed(RollbackSerializer)
        revision = library.roll_back(actor=self.person, workflow=self.get_object(), **given)
        return self._workflow_of(revision)

    @extend_schema(request=DeployedOrderSerializer, responses={201: RunDetailSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, pk: UUID) -> Response:
        """Start a run of the revision that is deployed to the environment."""
        given = self.parsed(DeployedOrderSerializer)
        run = library.run_deployed(actor=self.person, workflow=self.get_object(), **given)
        return Response(RunDetailSerializer(run).data, 201)

    def _workflow_of(self, revision: Revision, *, status: int = 200) -> Response:
        workflow = self.get_queryset().get(id=revision.workflow_id)
        return Response(WorkflowDetailSerializer(workflow).data, status)


class DeploymentQuerySerializer(serializers.Serializer):
    workflow = serializers.UUIDField(required=False)
    project = serializers.CharField(required=False, source="workflow__project__slug")
    environment = serializers.CharField(required=False, source="environment__name")


class DeployingSerializer(serializers.Serializer):
    workflow = serializers.UUIDField()
    environment = serializers.CharField(
        max_length=50, default=DEFAULT_ENVIRONMENT, help_text="Its name."
    )
    revision = _number(default=None, allow_null=True, help_text="By default, the latest.")
    budget_usd = serializers.DecimalField(14, 6, default=None, allow_null=True)


@extend_schema_view(list=extend_schema(parameters=[DeploymentQuerySerializer]))
class DeploymentViewSet(ReadViewSet):
    serializer_class = DeploymentSerializer
    query_serializer_class = DeploymentQuerySerializer
    rows_for = selectors.deployments_for

    @extend_schema(request=DeployingSerializer, responses={201: DeploymentSerializer})
    def create(self, request: Request) -> Response:
        """Have an environment run this revision from now on. Runs under way keep their own."""
        given = self.parsed(DeployingSerializer)
        workflow = selectors.workflows_for(self.person).filter(id=given["workflow"]).first()
        if workflow is None:
            raise NotFound("workflow")
        deployment = library.deploy(
            actor=self.person,
            revision=library.revision_of(workflow, given["revision"]),
            environment=environment_named(
                self.person, project=workflow.project.slug, name=given["environment"]
            ),
            budget_usd=given["budget_usd"],
        )
        return Response(DeploymentSerializer(deployment).data, 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: UUID) -> Response:
        deployment = library.withdraw(actor=self.person, deployment=self.get_object())
        return Response(DeploymentSerializer(deployment).data)
