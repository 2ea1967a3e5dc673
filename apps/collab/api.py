from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.collab import oracle, selectors
from apps.collab.models import Consultation
from apps.orgs.rest import ReadViewSet, TextField


class ConsultationSerializer(serializers.ModelSerializer):
    asker = serializers.CharField(source="asker.agent.handle")
    state = serializers.CharField(help_text="with_the_oracle, with_a_person or answered.")
    url = serializers.CharField(source="get_absolute_url")

    class Meta:
        model = Consultation
        fields = [
            *("id", "created_at", "asker", "target", "question", "context", "state"),
            *("undecided_because", "answer", "answered_by", "url"),
        ]


class ConsultationAnswerSerializer(serializers.Serializer):
    answer = TextField()


class ConsultationViewSet(ReadViewSet):
    """The questions that pods have put to the Oracle."""

    serializer_class = ConsultationSerializer
    rows_for = selectors.consultations_for

    @extend_schema(request=ConsultationAnswerSerializer)
    @action(detail=True, methods=["post"])
    def answer(self, request: Request, pk: str) -> Response:
        """Decide one that the Oracle could not. The answer binds the pod."""
        asked = oracle.answer_consultation(
            actor=self.person,
            consultation_id=self.get_object().id,
            **self.parsed(ConsultationAnswerSerializer),
        )
        return Response(ConsultationSerializer(asked).data)
