from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import ReadViewSet, TextField
from apps.profiles.api import BudgetSerializer
from apps.profiles.choices import ModelChoice
from apps.profiles.credentials import CLOUD_ADVICE
from apps.runner.protocol import MAX_COMMAND_CHARACTERS
from apps.sessions.api import SessionSerializer
from apps.swarm.api import AgentSerializer
from apps.swarm.selectors import swarm_of
from apps.workflows import selectors, services
from apps.workflows.intake import Order, start_run
from apps.workflows.models import Run, Status
from apps.workflows.questions import questions_of
from apps.workflows.receipts import download_of, issue_receipt
from apps.workflows.rewinding import way_so_far
from apps.workflows.signals import send_signal


class CommitField(serializers.CharField):
    """Null until there is one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(read_only=True, allow_null=True, **options)

    def to_representation(self, value: str) -> Any:
        return value or None


class StageSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="step.id", help_text="Also its agent's, if it has one.")
    number = serializers.IntegerField(source="step.number")
    node = serializers.CharField(source="step.node")
    kind = serializers.CharField(source="step.kind")
    came_from = serializers.IntegerField(source="step.came_from", allow_null=True)
    lane = serializers.CharField(source="step.lane", help_text="Its branch or call of a group.")
    outcome = serializers.CharField(source="step.outcome")
    output = serializers.SerializerMethodField()
    reason = serializers.CharField(source="step.reason")
    started_at = serializers.DateTimeField(source="step.created_at")
    ended_at = serializers.DateTimeField(source="step.ended_at", allow_null=True)
    sessions = SessionSerializer(many=True)

    def get_output(self, stage: selectors.Stage) -> dict[str, Any]:
        return stage.step.output if stage.step.ended_at else {}


class GateSerializer(serializers.Serializer):
    node = serializers.CharField(source="step.node")
    step = serializers.IntegerField(source="step.number", help_text="Give it as `step` to answer.")
    kind = serializers.CharField(source="step.kind", help_text="signoff, approval or escalation.")
    question = serializers.CharField(source="gate.question")
    role = serializers.CharField(source="gate.role", help_text="The least that may answer.")
    quorum = serializers.IntegerField(source="gate.quorum")
    approvers = serializers.ListField(child=serializers.CharField())
    commit = CommitField(source="gate.head_sha")
    expires_at = serializers.DateTimeField(source="gate.expires_at", allow_null=True)


class RunSerializer(serializers.ModelSerializer):
    url = serializers.CharField()
    waiting_for = serializers.ChoiceField(
        ["signoff", "approvers", "approval", "guidance"], allow_null=True
    )
    base_sha = CommitField()
    head_sha = CommitField()
    merge_sha = CommitField()
    budget = BudgetSerializer()

    class Meta:
        model = Run
        fields = [
            "id",
            "url",
            "title",
            "status",
            "reason",
            "waiting_for",
            "attempts",
            "project",
            "ticket",
            "pull_request",
            "base_branch",
            "branch",
            "base_sha",
            "head_sha",
            "merge_sha",
            "setup_command",
            "test_command",
            "budget",
            "created_at",
            "ended_at",
        ]


class RunDetailSerializer(RunSerializer):
    steps = serializers.SerializerMethodField()
    children = serializers.SerializerMethodField()
    gates = serializers.SerializerMethodField(help_text="Those that are open, oldest first.")
    retry_from = serializers.SerializerMethodField(help_text="What `from_node` can be.")
    preview_url = serializers.CharField(allow_null=True)
    pull_request_url = serializers.CharField(source="pull_request.url", allow_null=True)
    workflow = serializers.CharField(source="revision.name")
    revision = serializers.IntegerField(source="revision.number", allow_null=True)

    class Meta(RunSerializer.Meta):
        fields = [
            *RunSerializer.Meta.fields,
            "pull_request_url",
            "preview_url",
            "workflow",
            "revision",
            "environment",
            "trigger",
            "steps",
            "children",
            "gates",
            "retry_from",
        ]

    @extend_schema_field(GateSerializer(many=True))
    def get_gates(self, run: Run) -> Any:
        return GateSerializer(questions_of(run), many=True).data

    def get_retry_from(self, run: Run) -> list[str]:
        return way_so_far(run)

    @extend_schema_field(StageSerializer(many=True))
    def get_steps(self, run: Run) -> Any:
        return StageSerializer(selectors.stages_of(run), many=True).data

    @extend_schema_field(AgentSerializer(many=True))
    def get_children(self, run: Run) -> Any:
        children = swarm_of(run.budget_id).exclude(parent=None)
        return AgentSerializer(children, many=True).data if children.exists() else []


class ModelChoiceSerializer(serializers.Serializer):
    provider = serializers.CharField(max_length=30)
    model = serializers.CharField(max_length=150)
    base_url = serializers.CharField(max_length=240, required=False, allow_blank=True)
    region = serializers.CharField(max_length=30, required=False, allow_blank=True)
    api_key = serializers.CharField(required=False, allow_blank=True, write_only=True)
    cloud_credentials = serializers.CharField(
        required=False, allow_blank=True, write_only=True, help_text=CLOUD_ADVICE
    )

    def validate(self, attrs: dict[str, str]) -> ModelChoice:
        return ModelChoice(**attrs)


def _optional(**options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, **options)


def _dollars() -> serializers.DecimalField:
    return serializers.DecimalField(14, 6, required=False)


class OrderSerializer(serializers.Serializer):
    title = TextField(default="", help_text="A deployed workflow needs none.")
    body = TextField(required=False)
    repository = _optional(max_length=1000, help_text="A path on the host, or a git URL.")
    project = _optional(max_length=80, help_text="A project's slug, in place of `repository`.")
    environment = serializers.CharField(max_length=50, required=False)
    base_branch = _optional(max_length=255)
    setup_command = _optional(help_text="Kept in the environment, as the next two are.")
    test_command = _optional()
    toolchain = serializers.DictField(required=False)
    model = ModelChoiceSerializer(required=False)
    harness = _optional(max_length=30)
    agent_command = _optional()
    workflow = TextField(required=False, help_text="YAML. The `ticket` template by default.")
    deployed = _optional(max_length=100, help_text="A deployed workflow, in place of `workflow`.")
    trigger = _optional(max_length=60, help_text="Its id, if the workflow has several.")
    inputs = serializers.DictField(required=False, help_text="The trigger's data.")
    budget_usd = _dollars()
    budget_tokens = serializers.IntegerField(required=False)
    unsandboxed = serializers.BooleanField(required=False)


class AnswerSerializer(serializers.Serializer):
    step = _optional(max_length=130, help_text="The gate's node, or its step's number or id.")


class ApprovalSerializer(AnswerSerializer):
    note = TextField(required=False)
    commit = _optional(max_length=64, help_text="Refuse unless the sign-off is for this commit.")


class RejectionSerializer(AnswerSerializer):
    reason = TextField()


class RetrySerializer(AnswerSerializer):
    from_node = _optional(max_length=130, help_text="A node on the run's way, to start again at.")
    guidance = TextField(required=False)
    budget_usd = _dollars()
    budget_tokens = serializers.IntegerField(required=False)
    test_command = serializers.CharField(required=False, max_length=MAX_COMMAND_CHARACTERS)
    setup_command = _optional(max_length=MAX_COMMAND_CHARACTERS)


class SignalSerializer(serializers.Serializer):
    id = serializers.UUIDField(read_only=True)
    type = serializers.CharField(max_length=100, help_text="A `signalEventType`.")
    data = serializers.DictField(default=dict)  # type: ignore[assignment]
    key = _optional(max_length=200, write_only=True, help_text="The same one is sent only once.")


class DiffSerializer(serializers.Serializer):
    text = serializers.CharField()
    complete = serializers.BooleanField()


class RunQuerySerializer(serializers.Serializer):
    status = serializers.ChoiceField(Status.choices, required=False)
    id_prefix = serializers.CharField(source="id__startswith", required=False)


@extend_schema_view(list=extend_schema(parameters=[RunQuerySerializer]))
class RunViewSet(ReadViewSet):
    serializer_class = RunSerializer
    detail_serializer_class = RunDetailSerializer
    query_serializer_class = RunQuerySerializer
    rows_for = selectors.runs_for

    @extend_schema(request=OrderSerializer, responses={201: RunDetailSerializer})
    def create(self, request: Request) -> Response:
        """File a ticket and start a run on it."""
        run = start_run(Order(**self.parsed(OrderSerializer)), actor=self.person)
        return Response(RunDetailSerializer(run).data, 201)

    @extend_schema(responses=DiffSerializer)
    @action(detail=True)
    def diff(self, request: Request, pk: UUID) -> Response:
        return Response(DiffSerializer(selectors.diff_of(self.get_object())).data)

    @extend_schema(responses=dict)
    @action(detail=True)
    def receipt(self, request: Request, pk: UUID) -> HttpResponse:
        """The signed receipt of the run's merge, which `rensei verify` checks offline."""
        return download_of(issue_receipt(actor=self.person, run_id=pk))

    @extend_schema(request=ApprovalSerializer)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: UUID) -> Response:
        return self._answer(services.approve_run, pk, self.parsed(ApprovalSerializer))

    @extend_schema(request=RejectionSerializer)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: UUID) -> Response:
        return self._answer(services.reject_run, pk, self.parsed(RejectionSerializer))

    @extend_schema(request=RetrySerializer)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: UUID) -> Response:
        return self._answer(services.retry_run, pk, self.parsed(RetrySerializer))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: UUID) -> Response:
        return self._answer(services.cancel_run, pk, {})

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: UUID) -> Response:
        return self._answer(services.pause_run, pk, {})

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: UUID) -> Response:
        return self._answer(services.resume_run, pk, {})

    @extend_schema(request=SignalSerializer, responses={201: SignalSerializer})
    @action(detail=True, methods=["post"])
    def signals(self, request: Request, pk: UUID) -> Response:
        """Send a signal that only this run hears."""
        given = self.parsed(SignalSerializer)
        sent = send_signal(actor=self.person, to=self.get_object(), name=given.pop("type"), **given)
        return Response(SignalSerializer(sent).data, 201)

    def _answer(self, service: Callable[..., Run], run_id: UUID, given: dict[str, Any]) -> Response:
        return Response(
            RunDetailSerializer(service(actor=self.person, run_id=run_id, **given)).data
        )
