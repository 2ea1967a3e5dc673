from apps.collab.models.claims import Claim, Signal
from apps.collab.models.consultations import Consultation
from apps.collab.models.edits import Edit, HeldEdit
from apps.collab.models.groups import CollaborationSession, Collaborator, Mode
from apps.collab.models.knowledge import Precedent, Replica
from apps.collab.models.progress import Phase, Progress

__all__ = [
    "Claim",
    "CollaborationSession",
    "Collaborator",
    "Consultation",
    "Edit",
    "HeldEdit",
    "Mode",
    "Phase",
    "Precedent",
    "Progress",
    "Replica",
    "Signal",
]
