"""A page of a long chain reads few rows, whatever the filter, and however old its matches."""

from datetime import date
from uuid import UUID, uuid4

import pytest
from django.db import connection, transaction

from apps.audit.search import Search, Trail, entry_types
from apps.core.tenancy import across_orgs, tenant
from apps.orgs.models import Org

LENGTH = 20_000
OLDEST_SESSION = UUID(int=0)
# Sessions of 200 entries, over 100 days. The denials are all near the start.
_FILL = """
INSERT INTO audit_entry
    (id, created_at, org_id, seq, time, type, actor, data, prev, key_id, hash, sig)
SELECT gen_random_uuid(), now(), %(org)s, n, (date '2025-01-01' + n * 100 / %(length)s) || 'T12:00',
    CASE WHEN n < 100 THEN 'ruling.denied' WHEN mod(n, 50) = 0 THEN 'session.ended'
        ELSE 'ruling.allowed' END,
    'session:' || session, jsonb_build_object('session', session), '', '', '', ''
FROM generate_series(1, %(length)s) AS n, CAST(lpad(to_hex(n / 200), 32, '0') AS uuid) AS session
"""
_ROWS_READ = """
SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'audit_entry'
"""
ITS_TRAIL = Trail([OLDEST_SESSION], [f"session:{OLDEST_SESSION}"])


@pytest.fixture(scope="module")
def long_chain(stack):
    with across_orgs("a test's set-up"):
        org = Org.objects.create(name="Long", slug=uuid4().hex)
    stack.sql(_FILL, {"org": org.id, "length": LENGTH})
    stack.sql("ANALYZE audit_entry")
    return org.id


def rows_read():
    with connection.cursor() as cursor:
        cursor.execute(_ROWS_READ)
        return cursor.fetchone()[0]


@pytest.mark.parametrize(
    "search",
    [
        Search(),
        Search(type="ruling"),
        Search(type="ruling.denied"),
        Search(actor=f"session:{OLDEST_SESSION}"),
        Search(trails=[ITS_TRAIL]),
        Search(trails=[ITS_TRAIL], type="ruling.allowed"),
        Search(since=date(2025, 1, 2), until=date(2025, 1, 3)),
    ],
)
def test_a_page_reads_few_rows(long_chain, search):
    with tenant(long_chain), transaction.atomic():
        before = rows_read()

        assert entry_types() == ["ruling.allowed", "ruling.denied", "session.ended"]
        assert len(search.entries().reverse()[:50]) == 50

        assert 50 <= rows_read() - before < 1000
