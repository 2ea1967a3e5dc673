"""Rensei's two roles: one owns the tables, and the other is held by row-level security."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import psycopg
from psycopg.sql import SQL, Identifier, Literal

from apps.core.errors import Problem
from apps.core.text import one_line

NAME = "rensei"
OWNER = "rensei"


@contextmanager
def connected(url: str, **options: Any) -> Iterator[psycopg.Connection[Any]]:
    try:
        connection = psycopg.connect(url, autocommit=True, connect_timeout=10, **options)
    except psycopg.Error as error:
        said = one_line(str(error).replace(url, "the URL"), 300)
        message = f"PostgreSQL does not answer ({said}). Check DATABASE_URL."
        raise Problem("no_database", message) from None
    with connection:
        yield connection


def _ensure_role(connection: psycopg.Connection[Any], name: str, password: str) -> None:
    exists = connection.execute("SELECT FROM pg_roles WHERE rolname = %s", [name]).rowcount
    verb = SQL("ALTER" if exists else "CREATE")
    hashed = connection.pgconn.encrypt_password(password.encode(), name.encode()).decode()
    statement = SQL("{} ROLE {} LOGIN PASSWORD {}")
    connection.execute(statement.format(verb, Identifier(name), Literal(hashed)))


def create_embedded(superuser_url: str, *, owner_password: str) -> None:
    with connected(superuser_url) as connection:
        if connection.execute("SELECT FROM pg_database WHERE datname = %s", [NAME]).rowcount:
            return
        _ensure_role(connection, OWNER, owner_password)
        connection.execute(SQL("ALTER ROLE {} CREATEROLE").format(Identifier(OWNER)))
        with connected(superuser_url, dbname="template1") as template:
            template.execute("CREATE EXTENSION IF NOT EXISTS vector")
        create = SQL("CREATE DATABASE {} OWNER {}")
        connection.execute(create.format(Identifier(NAME), Identifier(OWNER)))


def require_ours(owner_url: str) -> None:
    """DATABASE_URL is a common name, and a shell may have it set for some other application."""
    if urlsplit(owner_url).scheme not in ("postgres", "postgresql"):
        raise Problem("no_database", "DATABASE_URL is no postgresql:// URL. Correct or unset it.")
    with connected(owner_url) as connection:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        tables = {name for (name,) in connection.execute(query)}
    theirs = {name for name in tables if not name.startswith(("django_", "auth_"))}
    if theirs and "orgs_org" not in tables:
        raise Problem(
            "foreign_database",
            f"DATABASE_URL names a database with another application's tables ({min(theirs)}). "
            "Give Rensei an empty one, or unset it to use the embedded server.",
        )


def ensure_vectors(owner_url: str) -> None:
    """Memory's tables need pgvector. Only a superuser can add it, unless the server trusts it."""
    installed = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
    with connected(owner_url) as connection:
        try:
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except psycopg.Error as error:
            raise Problem(
                "no_pgvector",
                f"DATABASE_URL's database lacks pgvector ({error.diag.message_primary}). Install "
                "it on the server, and run `CREATE EXTENSION vector` there as a superuser.",
            ) from None
        [(version,)] = connection.execute(installed)
    if tuple(map(int, version.split(".")[:2])) < (0, 7):
        advice = "Install 0.7 or later, and run `ALTER EXTENSION vector UPDATE`."
        raise Problem("no_pgvector", f"DATABASE_URL's database has pgvector {version}. {advice}")


def address_of(url: str) -> str:
    """Where a database is, whatever the role and the password."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] + parts.path


def application_url(owner_url: str, *, password: str, make: bool = True) -> str:
    """Make the confined role, beside the owner, and return the URL that connects as it."""
    with connected(owner_url) as connection:
        role = f"rensei_app_{_oid_of_database(connection)}"
        try:
            if make:
                _ensure_role(connection, role, password)
        except psycopg.errors.InsufficientPrivilege:
            raise Problem(
                "no_app_role",
                "DATABASE_URL's role may not create the role that the application runs as. "
                "Grant it CREATEROLE, or name a second role in RENSEI_APP_DATABASE_URL.",
            ) from None
    url = urlsplit(owner_url)
    query = [part for part in url.query.split("&") if not part.startswith(("user=", "password="))]
    address = url.netloc.rpartition("@")[2]
    return url._replace(netloc=f"{role}:{password}@{address}", query="&".join(query)).geturl()


def _oid_of_database(connection: psycopg.Connection[Any]) -> int:
    """Roles are shared by a whole server, which may hold several installations."""
    query = "SELECT oid FROM pg_database WHERE datname = current_database()"
    return connection.execute(query).fetchall()[0][0]
