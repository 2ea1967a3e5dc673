"""The database in a backup: which migrations it had, and each table's rows as COPY writes them.

There is no SQL in it. So it names no role, schema or version of PostgreSQL, and fits any server.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psycopg import Connection
from psycopg.sql import SQL, Composed, Identifier

from apps.core.errors import Problem
from rensei.backup.archive import Database, Reader, Writer

_SETTINGS = """
SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL client_encoding = 'UTF8'; SET LOCAL datestyle = 'ISO';
SET LOCAL intervalstyle = 'postgres'; SET LOCAL extra_float_digits = 3
"""
_OURS = "relkind = 'r' AND pg_class.relnamespace = to_regnamespace(quote_ident(current_schema()))"
_COLUMNS = f"""
SELECT relname, array_agg(attname::text ORDER BY attnum)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE {_OURS} AND attnum > 0 AND NOT attisdropped AND attgenerated = '' GROUP BY 1 ORDER BY 1
"""
_NOT_OWNED = f"SELECT relname FROM pg_class WHERE {_OURS} AND NOT pg_has_role(relowner, 'USAGE')"
_SEQUENCES = """
SELECT sequencename, last_value FROM pg_sequences
WHERE schemaname = current_schema() AND last_value IS NOT NULL
"""
# Pairs of statements, which take a guard away and put it back.
_GUARDS = f"""
SELECT format('ALTER TABLE %I DISABLE TRIGGER USER', relname),
       format('ALTER TABLE %I ENABLE TRIGGER USER', relname)
FROM pg_class WHERE {_OURS}
UNION ALL
SELECT format('ALTER TABLE %I DROP CONSTRAINT %I', relname, conname),
       format('ALTER TABLE %I ADD CONSTRAINT %I %s', relname, conname, pg_get_constraintdef(c.oid))
FROM pg_class JOIN pg_constraint c ON conrelid = pg_class.oid WHERE {_OURS} AND contype = 'f'
UNION ALL
SELECT format('ALTER TABLE %I DISABLE ROW LEVEL SECURITY', relname),
       format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', relname)
FROM pg_class WHERE {_OURS} AND relrowsecurity
"""


def tables_in(connection: Connection[Any]) -> dict[str, list[str]]:
    return dict(connection.execute(_COLUMNS).fetchall())


def _listed(names: list[str]) -> Composed:
    return SQL(", ").join(map(Identifier, names))


@contextmanager
def snapshot(connection: Connection[Any]) -> Iterator[None]:
    """Every query in the block sees one moment. Writers go on, and only a migration waits."""
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        connection.execute(_SETTINGS)
        if "orgs_org" not in (tables := tables_in(connection)):
            raise Problem("nothing_to_back_up", "The database is empty. Check DATABASE_URL.")
        if foreign := connection.execute(_NOT_OWNED).fetchone():  # Policies would hide its rows.
            said = f"DATABASE_URL's role does not own the table {foreign[0]}."
            raise Problem("not_the_owner", f"{said} Use the role that Rensei runs with.")
        connection.execute(SQL("LOCK {} IN ACCESS SHARE MODE").format(_listed(list(tables))))
        yield


def save(connection: Connection[Any], archive: Writer) -> Database:
    tables = tables_in(connection)
    for table, columns in tables.items():
        statement = SQL("COPY {} ({}) TO STDOUT").format(Identifier(table), _listed(columns))
        with connection.cursor().copy(statement) as rows:
            archive.add(f"database/{table}", rows)
    return Database(
        migrations=connection.execute("SELECT app, name FROM django_migrations").fetchall(),
        tables=tables,
        sequences=dict(connection.execute(_SEQUENCES).fetchall()),
    )


def load(connection: Connection[Any], archive: Reader) -> list[str]:
    """In the transaction that made the tables. Returns those that no migration makes."""
    connection.execute(_SETTINGS)
    saved, made = archive.manifest.database, list(tables_in(connection))
    guards = connection.execute(_GUARDS).fetchall()
    for away, _ in guards:
        connection.execute(away)
    connection.execute(SQL("TRUNCATE {}").format(_listed(made)))  # Of what migrations put there.
    for table in filter(made.__contains__, saved.tables):
        columns = _listed(saved.tables[table])
        statement = SQL("COPY {} ({}) FROM STDIN").format(Identifier(table), columns)
        with connection.cursor().copy(statement) as rows:
            for chunk in archive.chunks(f"database/{table}"):
                rows.write(chunk)
    for _, back in guards:
        connection.execute(back)
    for sequence, last in saved.sequences.items():
        connection.execute("SELECT setval(to_regclass(quote_ident(%s)), %s)", [sequence, last])
    connection.execute(SQL("ANALYZE {}").format(_listed(made)))
    return sorted(saved.tables.keys() - made)
