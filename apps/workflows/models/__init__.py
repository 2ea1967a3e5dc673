from apps.workflows.models.definitions import Deployment, Revision, Workflow
from apps.workflows.models.runs import SETBACKS, Gate, Run, Signal, Slot, Status, Step, Vote
from apps.workflows.models.triggers import DeployedTrigger, Firing

__all__ = [
    "SETBACKS",
    "DeployedTrigger",
    "Deployment",
    "Firing",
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
