from apps.orgs.rest import ConfigurationViewSet, OwnedSerializer
from apps.terminal import recordings
from apps.terminal.models import RecordingPolicy


class RecordingPolicySerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = RecordingPolicy


class RecordingPolicyViewSet(ConfigurationViewSet):
    """An org has one at most. With none, output is recorded and kept for 30 days."""

    serializer_class = RecordingPolicySerializer
    rows_for = recordings.recording_policies_for
    save_with = recordings.save_recording_policy
