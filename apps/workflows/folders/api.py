from dataclasses import asdict

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import OrgViewSet, TextField
from apps.workflows.folders.applying import apply_folder
from apps.workflows.folders.exporting import export_folder


class FolderSerializer(serializers.Serializer):
    files = serializers.DictField(
        child=TextField(), default=dict, help_text="Each file's text, by its path in the folder."
    )


class ApplicationSerializer(FolderSerializer):
    dry_run = serializers.BooleanField(default=False)
    note = TextField(default="", help_text="For each revision of a workflow that it saves.")


class ThingSerializer(serializers.Serializer):
    kind = serializers.CharField()
    name = serializers.CharField()


class ChangeSerializer(ThingSerializer):
    action = serializers.CharField(help_text="save, deploy or withdraw.")
    detail = serializers.CharField()
    diff = serializers.CharField()


class AppliedSerializer(serializers.Serializer):
    dry_run = serializers.BooleanField()
    changes = ChangeSerializer(many=True)
    left_alone = ThingSerializer(many=True)


class ExportedSerializer(FolderSerializer):
    obsolete = serializers.ListField(child=serializers.CharField(), help_text="To be removed.")
    left_alone = serializers.ListField(child=serializers.CharField())


class FolderViewSet(OrgViewSet):
    @extend_schema(request=ApplicationSerializer, responses=AppliedSerializer)
    @action(detail=False, methods=["post"])
    def apply(self, request: Request) -> Response:
        """Save and deploy what the files say, all or nothing. An error lists its `mistakes`."""
        applied = apply_folder(actor=self.person, **self.parsed(ApplicationSerializer))
        return Response(asdict(applied))

    @extend_schema(request=FolderSerializer, responses=ExportedSerializer)
    @action(detail=False, methods=["post"])
    def export(self, request: Request) -> Response:
        """The files for all that the caller may see, given those that the folder holds now."""
        return Response(asdict(export_folder(actor=self.person, **self.parsed(FolderSerializer))))
