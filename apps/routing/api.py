from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import OrgViewSet, ReadViewSet
from apps.profiles.models import WorkType
from apps.routing import selectors, switches
from apps.routing.models import Decision, Evidence, Mode


class DecisionSerializer(serializers.ModelSerializer):
    class Meta:
        model = Decision
        fields = [
            "id",
            "created_at",
            "work_type",
            "scope",
            "candidates",
            "chosen",
            "policy_hash",
            "arm_key",
            "basis",
            "propensity",
            "ranking",
        ]


class EvidenceSerializer(serializers.ModelSerializer):
    class Meta:
        model = Evidence
        fields = ["kind", "number", "source", "value", "created_at"]


class DecisionDetailSerializer(DecisionSerializer):
    evidence = EvidenceSerializer(many=True, source="evidence_in_order")
    reward = serializers.FloatField(source="reward.value", allow_null=True)
    placement = serializers.JSONField(
        source="session.placement", allow_null=True, help_text="The pools that were weighed."
    )

    class Meta(DecisionSerializer.Meta):
        fields = [*DecisionSerializer.Meta.fields, "placement", "evidence", "reward"]


class DecisionQuerySerializer(serializers.Serializer):
    session = serializers.UUIDField(required=False)
    work_type = serializers.ChoiceField(WorkType.choices, required=False)


@extend_schema(methods=["GET"], parameters=[DecisionQuerySerializer])
class DecisionViewSet(ReadViewSet):
    serializer_class = DecisionSerializer
    detail_serializer_class = DecisionDetailSerializer
    query_serializer_class = DecisionQuerySerializer
    rows_for = selectors.decisions_for


class PosteriorSerializer(serializers.Serializer):
    work_type = serializers.CharField()
    arm_key = serializers.CharField()
    alpha = serializers.FloatField(source="belief.alpha")
    beta = serializers.FloatField(source="belief.beta")
    mean = serializers.FloatField(source="belief.mean")
    cost_usd = serializers.FloatField(source="belief.cost_usd", help_text="Of a mean session.")
    rewards = serializers.IntegerField()


class RoutingStatusSerializer(serializers.Serializer):
    mode = serializers.ChoiceField(Mode.choices, source="policy.mode")
    cost_weight = serializers.FloatField(source="policy.cost_weight")
    killed = serializers.BooleanField(help_text="By the org's own switch.")
    killed_everywhere = serializers.BooleanField()
    posteriors = PosteriorSerializer(many=True)


class RoutingChangeSerializer(serializers.Serializer):
    mode = serializers.ChoiceField(Mode.choices, required=False)
    cost_weight = serializers.FloatField(required=False)


class KillSwitchSerializer(serializers.Serializer):
    everywhere = serializers.BooleanField(default=False, help_text="The switch for every org.")


class EvaluationQuerySerializer(serializers.Serializer):
    work_type = serializers.ChoiceField(WorkType.choices, default=WorkType.DEVELOPMENT)
    days = serializers.IntegerField(min_value=1, max_value=3650, default=90)


class EstimateSerializer(serializers.Serializer):
    policy = serializers.CharField()
    decisions = serializers.IntegerField(help_text="Those that the estimate rests on.")
    unsupported = serializers.IntegerField(help_text="Those that gave its choice no chance.")
    effective_sample_size = serializers.FloatField()
    ips = serializers.FloatField(allow_null=True)
    snips = serializers.FloatField(allow_null=True)
    interval = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    why_not = serializers.CharField(help_text="Empty if the log supports an answer.")


class EvaluationSerializer(serializers.Serializer):
    decisions = serializers.IntegerField(help_text="Those that ranked several arms.")
    without_reward = serializers.IntegerField()
    confidence = serializers.FloatField()
    estimates = EstimateSerializer(many=True)


class RoutingViewSet(OrgViewSet):
    serializer_class = RoutingStatusSerializer

    @action(detail=False)
    def status(self, request: Request) -> Response:
        """The mode, the kill switches, and each arm's posterior."""
        return Response(RoutingStatusSerializer(selectors.status()).data)

    @extend_schema(request=RoutingChangeSerializer)
    @action(detail=False, methods=["post"])
    def configure(self, request: Request) -> Response:
        switches.configure_routing(actor=self.person, **self.parsed(RoutingChangeSerializer))
        return self.status(request)

    @extend_schema(request=KillSwitchSerializer)
    @action(detail=False, methods=["post"])
    def kill(self, request: Request) -> Response:
        """From the next decision on, use the first usable arm and rank nothing."""
        switches.set_kill_switch(actor=self.person, on=True, **self.parsed(KillSwitchSerializer))
        return self.status(request)

    @extend_schema(request=KillSwitchSerializer)
    @action(detail=False, methods=["post"])
    def restore(self, request: Request) -> Response:
        switches.set_kill_switch(actor=self.person, on=False, **self.parsed(KillSwitchSerializer))
        return self.status(request)

    @extend_schema(parameters=[EvaluationQuerySerializer], responses=EvaluationSerializer)
    @action(detail=False)
    def evaluation(self, request: Request) -> Response:
        """What each way of choosing would have earned in the caller's projects."""
        query = self.parsed(EvaluationQuerySerializer, request.query_params)
        return Response(EvaluationSerializer(selectors.evaluation_for(self.person, **query)).data)
