from apps.workflows.models.definitions import Deployment, Revision, Workflow
from apps.workflows.models.runs import SETBACKS, Gate, Run, Signal, Slot, Status, Step, Vote

__all__ = [
    "SETBACKS",
    "Deployment",
    "Gate",
    "Revision",
    "Run",
    "Signal",
    "Slot",
    "Status",
    "Step",
    "Vote",
    "Workflow",
]
