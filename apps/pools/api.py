from typing import Any

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import ConfigurationViewSet, Deletable, OwnedSerializer, ReadViewSet
from apps.pools import machines, selectors, services
from apps.pools.contract import providers
from apps.pools.models import Machine, Pool

MAX_CREDENTIAL_CHARACTERS = 32_000


class PoolSerializer(OwnedSerializer):
    provider = serializers.CharField(
        required=False, max_length=30, help_text="Left out, it is a share of a system pool."
    )
    credential = serializers.CharField(
        write_only=True, required=False, allow_blank=True, max_length=MAX_CREDENTIAL_CHARACTERS
    )
    for_every_org = serializers.BooleanField(
        write_only=True, required=False, help_text="Makes a system pool. It takes an operator."
    )
    isolation = serializers.SerializerMethodField()
    runtime = serializers.SerializerMethodField()

    class Meta:
        model = Pool
        exclude = ["encrypted_credential"]

    def get_isolation(self, pool: Pool) -> str:
        return "" if pool.is_share else selectors.isolation_of(pool).label

    def get_runtime(self, pool: Pool) -> str:
        return providers[pool.provider].runtime

    def to_representation(self, pool: Pool) -> dict[str, Any]:
        shown = super().to_representation(pool)
        obstacle = "" if pool.is_share else selectors.obstacle_in(pool)
        if selectors.may_look_into(self.context["view"].person, pool):
            return shown | {"obstacle": obstacle}
        return shown | {"options": {}, "obstacle": obstacle and "It is away. Tell an operator."}


class PoolViewSet(Deletable, ConfigurationViewSet):
    """Where sessions run."""

    serializer_class = PoolSerializer
    rows_for = selectors.pools_for
    save_with = services.save_pool
    delete_with = services.delete_pool

    def perform_update(self, serializer: Any) -> None:
        if serializer.validated_data.pop("for_every_org", False):
            serializer.instance.org = None
        super().perform_update(serializer)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def check(self, request: Request, pk: str) -> Response:
        """Ask its provider now whether a session could start."""
        services.check_on_request(pool := self.get_object(), actor=self.person)
        return Response(self.get_serializer(pool).data)


class MachineSerializer(OwnedSerializer):
    state = serializers.CharField(read_only=True)
    sessions = serializers.IntegerField(read_only=True, default=0, help_text="Running on it now.")

    class Meta:
        model = Machine
        exclude = ["enrolment_token_hash", "token_hash"]


class NewMachineSerializer(MachineSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown once. It enrols one daemon.")
    url = serializers.CharField(read_only=True, help_text="The address that its daemon calls.")


class MachineViewSet(ReadViewSet):
    """The hosts on which the org's daemons run."""

    serializer_class = MachineSerializer
    rows_for = selectors.machines_for

    @extend_schema(request=MachineSerializer, responses={201: NewMachineSerializer})
    def create(self, request: Request) -> Response:
        machine, token = machines.add_machine(actor=self.person, **self.parsed(MachineSerializer))
        shown_once = {"token": token, "url": settings.RENSEI_PUBLIC_URL}
        return Response({**MachineSerializer(machine).data, **shown_once}, 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def drain(self, request: Request, pk: str) -> Response:
        machines.drain_machine(self.get_object(), actor=self.person)
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        machines.drain_machine(self.get_object(), actor=self.person, draining=False)
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: str) -> Response:
        machines.revoke_machine(self.get_object(), actor=self.person)
        return self.retrieve(request)
