"""Filling a database quickly, with copies of all the rows that one real run made."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

import psycopg

Database = psycopg.Connection[Any]
Rows = dict[str, list[UUID]]

_TENANT_TABLES = """
SELECT table_name FROM information_schema.columns
WHERE table_schema = current_schema() AND column_name IN ('id', 'org_id') AND data_type = 'uuid'
GROUP BY table_name HAVING count(*) = 2
"""
_GENERATED = """
SELECT column_name FROM information_schema.columns WHERE table_name = %s AND is_generated = 'ALWAYS'
"""
_LEFT_ALONE = {"core_outboxevent", "audit_checkpoint", "audit_subtree", "routing_posterior"}
# What the copy numbered `n` of the row `t` needs in order to differ.
_UNIQUE = {
    "tickets_ticket.number": "t.number + 1000 + n",
    "repos_pullrequest.branch": "t.branch || n",
    "workflows_run.branch": "t.branch || n",
    "swarm_agent.handle": "t.handle || n",
    "audit_entry.seq": "last.seq + row_number() OVER ()",
    "agent_sessions_session.runner_token_hash": "encode(sha256(n::text::bytea), 'hex')",
    "agent_sessions_session.agent_token_hash": "md5(t.agent_token_hash || n)",
}


def _every_row(db: Database) -> Rows:
    tables = {table for (table,) in db.execute(_TENANT_TABLES)} - _LEFT_ALONE
    return {table: [row for (row,) in db.execute(f"SELECT id FROM {table}")] for table in tables}


@contextmanager
def rows_made(db: Database) -> Iterator[Rows]:
    """Filled as the block ends."""
    before, made = _every_row(db), Rows()
    yield made
    for table, rows in _every_row(db).items():
        if new := set(rows).difference(before[table]):
            made[table] = list(new)


def copy(db: Database, rows: Rows, numbers: range, *, changes: Mapping[str, str] = {}) -> None:
    """`changes` has SQL for a `table.column`, for any table's column, or for `*_at`: an age.

    The copies of audit entries are not signed, so the chain no longer verifies.
    """
    given = {"ours": [row for each in rows.values() for row in each]}
    series = f"generate_series({numbers[0]}, {numbers[-1]}) n"
    for table in rows:
        db.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")  # They guard against just this.
    with db.transaction():
        db.execute("LOCK audit_entry IN EXCLUSIVE MODE")
        for table, own in rows.items():
            columns = db.execute(f"SELECT * FROM {table} LIMIT 0").description or []
            generated = {name for (name,) in db.execute(_GENERATED, [table])}
            copied = [column for column in columns if column.name not in generated]
            names = ", ".join(f'"{column.name}"' for column in copied)
            values = ", ".join(
                _value_of(table, column, _UNIQUE | dict(changes)) for column in copied
            )
            db.execute(
                f"INSERT INTO {table} ({names}) SELECT {values} FROM {table} t, {series}, "
                "(SELECT max(seq) seq FROM audit_entry) last "
                "WHERE t.id = ANY(%(own)s) ORDER BY n DESC",
                given | {"own": own},
            )
            db.execute(f"ANALYZE {table}")  # References to it are checked as this commits.
    for table in rows:
        db.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")
        db.execute(f"VACUUM ANALYZE {table}")


def _value_of(table: str, column: psycopg.Column, changes: Mapping[str, str]) -> str:
    same = f't."{column.name}"'
    if change := changes.get(f"{table}.{column.name}") or changes.get(column.name):
        return change
    if column.type_display == "uuid":
        return f"CASE WHEN {same} = ANY(%(ours)s) THEN md5({same}::text || n)::uuid ELSE {same} END"
    if column.name.endswith("_at") and (age := changes.get("*_at")):
        return f"{same} - {age}"
    return same
