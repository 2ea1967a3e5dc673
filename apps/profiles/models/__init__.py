from apps.profiles.models.choosing import (
    Assignment,
    Profile,
    Provider,
    Tier,
    TierName,
    WorkType,
    provider_choices,
    validate_arms,
    validate_endpoints,
    validate_harness,
    wire_choices,
)
from apps.profiles.models.spending import Budget, Cap, DailySpend, Fault, ModelCall, Pause

# Migrations name the functions by this path.
__all__ = [
    "Assignment",
    "Budget",
    "Cap",
    "DailySpend",
    "Fault",
    "ModelCall",
    "Pause",
    "Profile",
    "Provider",
    "Tier",
    "TierName",
    "WorkType",
    "provider_choices",
    "validate_arms",
    "validate_endpoints",
    "validate_harness",
    "wire_choices",
]
