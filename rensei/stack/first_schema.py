"""Migrating an empty database, in a fraction of the time that `migrate` takes.

After each operation Django builds anew the class of every model that is related to the changed
one, however distantly. All of ours belong to an org, so that is all of them, hundreds of times.
A database that holds anything is left to `migrate`, and a test compares the two schemas.
"""

from collections.abc import Set

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ModelState, ProjectState
from django.db.models import Field


class _GrowingState(ProjectState):
    """A change that no other table depends on rebuilds the changed model alone."""

    _is_adding = False

    def add_model(self, model_state: ModelState) -> None:
        self._is_adding = True
        super().add_model(model_state)

    def add_field(
        self, app_label: str, model_name: str, name: str, field: Field, preserve_default: object
    ) -> None:
        self._is_adding = True
        super().add_field(app_label, model_name, name, field, preserve_default)

    def reload_model(self, app_label: str, model_name: str, delay: bool = False) -> None:
        is_local, self._is_adding = delay or self._is_adding, False
        fields = self.models[app_label, model_name].fields.values()
        if not is_local or any(field.many_to_many for field in fields):
            super().reload_model(app_label, model_name, delay)
            return
        self.is_delayed = True  # So that a RunPython is given models that are all built afresh.
        self._reload({(app_label, model_name)})  # type: ignore[attr-defined]


def create_if_empty(connection: BaseDatabaseWrapper) -> None:
    if not connection.introspection.table_names():
        create(connection)


def create(connection: BaseDatabaseWrapper, *, only: Set[tuple[str, str]] | None = None) -> None:
    """`only` names the migrations of an earlier release."""
    executor = MigrationExecutor(connection)
    leaves = executor.loader.graph.leaf_nodes()
    steps = executor.migration_plan(leaves, clean_start=True)
    plan = [step for step in steps if only is None or (step[0].app_label, step[0].name) in only]
    state = _GrowingState(real_apps=executor.loader.unmigrated_apps)
    executor.migrate(leaves, plan, state)
