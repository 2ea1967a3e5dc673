from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register
from apps.terminal import recordings
from apps.terminal.models import Pen, Recording, RecordingPolicy


@register(Pen)
class PenAdmin(RecordAdmin):
    list_display = ["session_id", "holder", "generation", "created_at"]


@register(RecordingPolicy)
class RecordingPolicyAdmin(ConfigurationAdmin):
    list_display = ["__str__", "org"]
    save_with = recordings.save_recording_policy


@register(Recording)
class RecordingAdmin(RecordAdmin):
    list_display = ["session_id", "records", "size", "ending", "expires_at", "deleted_at"]
