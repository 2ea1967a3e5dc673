"""Row-level security and same-org references, as part of each tenant table's migrations."""

from typing import Any

import pgtrigger
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.backends.ddl_references import Statement, Table
from django.db.models import BaseConstraint

from apps.core.models import OutboxEvent
from apps.core.tenancy import APP_DATABASE

_CURRENT_ORG = "nullif(current_setting('rensei.org', true), '')::uuid"


class RowLevelSecurity(BaseConstraint):
    """The application role sees its org's rows and reads system rows; the owner sees all."""

    def __init__(self, *, name: str, column: str = "org_id") -> None:
        super().__init__(name=name)
        self.column = column

    def _statement(self, model: Any, schema_editor: Any, *commands: str) -> Statement:
        table = Table(model._meta.db_table, schema_editor.quote_name)
        return Statement("; ".join(commands), table=table)

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        return self._statement(
            model,
            schema_editor,
            "ALTER TABLE %(table)s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            f"CREATE POLICY tenant ON %(table)s USING ({self.column} = {_CURRENT_ORG})",
            f"CREATE POLICY system ON %(table)s FOR SELECT USING ({self.column} IS NULL)",
            "CREATE POLICY owner ON %(table)s TO CURRENT_USER USING (true)",
        )

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        drops = [f"DROP POLICY {name} ON %(table)s" for name in ("tenant", "system", "owner")]
        return self._statement(model, schema_editor, *drops)

    def constraint_sql(self, model: Any, schema_editor: Any) -> Any:
        schema_editor.deferred_sql.append(self.create_sql(model, schema_editor))

    def validate(self, *args: Any, **kwargs: Any) -> None:
        """Only the database can check a policy."""

    def deconstruct(self) -> tuple[str, Any, dict[str, Any]]:
        path, args, kwargs = super().deconstruct()
        return path, args, {**kwargs, "column": self.column}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowLevelSecurity) and self.deconstruct() == other.deconstruct()


def isolate(model: Any) -> None:
    """Give a model its policy and its trigger, so that `makemigrations` writes both."""
    meta = model._meta
    meta.constraints = [*meta.constraints, RowLevelSecurity(name=f"{meta.db_table}_isolated")]
    meta.original_attrs["constraints"] = meta.constraints

    # Foreign keys are checked without regard to policies, so they need a check of their own.
    checks = [
        f"IF NEW.{field.column} IS NOT NULL AND NOT EXISTS ("
        f"SELECT 1 FROM {field.related_model._meta.db_table} "
        f"WHERE id = NEW.{field.column} AND (org_id = NEW.org_id OR org_id IS NULL)) "
        f"THEN RAISE foreign_key_violation USING MESSAGE = '{field.name} is not in this org'; "
        "END IF;"
        for field in model.org_scoped_references()
    ]
    if checks:
        trigger = pgtrigger.Trigger(
            name="same_org",
            when=pgtrigger.Before,
            operation=pgtrigger.Insert | pgtrigger.Update,
            func=" ".join([*checks, "RETURN NEW;"]),
        )
        pgtrigger.register(trigger)(model)


def require_confined_role() -> None:
    """Refuse to serve on a role that the row policies would not hold."""
    with connections[APP_DATABASE].cursor() as cursor:
        cursor.execute(
            "SELECT rolname, rolsuper OR rolbypassrls OR pg_has_role(relowner, 'MEMBER') "
            "FROM pg_roles, pg_class WHERE rolname = current_user AND pg_class.oid = %s::regclass",
            [OutboxEvent._meta.db_table],
        )
        role, unconfined = cursor.fetchone()
    if unconfined:
        raise ImproperlyConfigured(
            f"The database role {role} bypasses row-level security. Point "
            "RENSEI_APP_DATABASE_URL at a role that is no superuser and owns no table."
        )
