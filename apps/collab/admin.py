from apps.collab.models import (
    Claim,
    CollaborationSession,
    Collaborator,
    Consultation,
    Edit,
    HeldEdit,
    Precedent,
    Progress,
    Replica,
    Signal,
)
from apps.orgs.adminsite import RecordAdmin, register


@register(CollaborationSession)
class CollaborationSessionAdmin(RecordAdmin):
    list_display = ["__str__", "lead", "project", "org", "created_at"]


@register(Collaborator)
class CollaboratorAdmin(RecordAdmin):
    list_display = ["agent", "collaboration", "mode", "created_at"]


@register(Claim)
class ClaimAdmin(RecordAdmin):
    list_display = ["target", "holder", "token", "ending", "expires_at"]


@register(Signal)
class SignalAdmin(RecordAdmin):
    list_display = ["target", "author", "created_at"]


@register(Edit)
class EditAdmin(RecordAdmin):
    list_display = ["path", "author", "means", "created_at"]
    list_filter = ["means"]


@register(HeldEdit)
class HeldEditAdmin(RecordAdmin):
    list_display = ["__str__", "author", "state", "reviewer", "created_at"]


@register(Replica)
class ReplicaAdmin(RecordAdmin):
    list_display = ["__str__", "created_at"]


@register(Precedent)
class PrecedentAdmin(RecordAdmin):
    list_display = ["__str__", "target", "source", "repository", "created_at"]


@register(Progress)
class ProgressAdmin(RecordAdmin):
    list_display = ["session", "phase", "failed_verifications", "created_at"]
    list_filter = ["phase"]


@register(Consultation)
class ConsultationAdmin(RecordAdmin):
    list_display = ["__str__", "asker", "state", "answered_by", "created_at"]
