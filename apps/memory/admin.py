from apps.memory import services
from apps.memory.models import (
    Citation,
    Embedding,
    MemorySettings,
    Observation,
    Recollection,
    Trial,
)
from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register


@register(MemorySettings)
class MemorySettingsAdmin(ConfigurationAdmin):
    list_display = ["project", "org", "is_on", "budget_tokens", "profile", "holdout_percent"]
    save_with = services.save_settings


@register(Observation)
class ObservationAdmin(RecordAdmin):
    list_display = ["text", "org", "project", "kind", "source", "is_pinned", "created_at"]
    list_filter = ["kind", "source", "is_pinned"]


@register(Citation)
class CitationAdmin(RecordAdmin):
    list_display = ["occasion", "org", "project", "observation", "created_at"]


@register(Embedding)
class EmbeddingAdmin(RecordAdmin):
    list_display = ["observation", "org", "project", "created_at"]
    fields = ["observation", "org", "project"]


@register(Recollection)
class RecollectionAdmin(RecordAdmin):
    list_display = ["session_id", "org", "project", "tokens", "is_held_out", "created_at"]


@register(Trial)
class TrialAdmin(RecordAdmin):
    list_display = ["ticket", "org", "project", "percent", "is_held_out", "created_at"]
