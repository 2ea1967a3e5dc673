"""The one way in which a row of configuration is written: validated, and on the chain."""

from collections.abc import Collection
from typing import TypeVar

from django.db.models import Model, ProtectedError

from apps.audit import services as audit
from apps.core.errors import Invalid, Refusal
from apps.core.validation import validate
from apps.core.wakeups import wake
from apps.orgs.access import Person, require_operator, require_scope
from apps.orgs.models import Scope

M = TypeVar("M", bound=Model)

_NEVER_MOVES = {"org", "project"}


def save_configuration(
    row: M, *, actor: Person, operator_fields: Collection[str] = (), scope: Scope = Scope.CONFIGURE
) -> M:
    """Write a row. Changing one of `operator_fields`, or any system row, takes an operator."""
    noun = row._meta.verbose_name
    adding = row._state.adding
    before = type(row)() if adding else type(row)._default_manager.get(pk=row.pk)
    changed = [
        field.name
        for field in row._meta.fields
        if field.name not in ("id", "created_at")
        and getattr(row, field.attname) != getattr(before, field.attname)
    ]
    if not adding and not changed:
        return row
    if not adding and _NEVER_MOVES.intersection(changed):
        raise Invalid("cannot_move", f"The {noun} cannot move. Make a new one where it belongs.")
    require_scope(actor, scope, f"change this {noun}")
    _guard_system_row(row, actor)
    for name in sorted(set(operator_fields).intersection(changed)):
        require_operator(actor, f"set the {name.replace('_', ' ')} of this {noun}")
    validate(row)
    row.save()
    verb = "created" if adding else "changed"
    audit.append(actor, f"{row._meta.model_name}.{verb}", id=row.pk, fields=changed)
    if not adding:
        _wake_watchers(row)
    return row


def delete_configuration(row: Model, *, actor: Person) -> None:
    _guard_system_row(row, actor)
    audit.append(actor, f"{row._meta.model_name}.deleted", id=row.pk)
    _wake_watchers(row)
    try:
        row.delete()
    except ProtectedError:
        raise Refusal("in_use", f"{row} is in use. Remove what refers to it first.") from None


def _wake_watchers(row: Model) -> None:
    """Someone may have lost a role, so whoever holds a connection open looks at their own."""
    wake(row.pk, getattr(row, "org_id", None))


def _guard_system_row(row: Model, actor: Person) -> None:
    if hasattr(row, "org_id") and row.org_id is None:
        require_operator(actor, f"change a system {row._meta.verbose_name}")
