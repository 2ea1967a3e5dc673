"""Finding entries. Each filter has an index, so a long chain costs no more than a short one."""

import json
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from datetime import date
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.db import connections
from django.db.models import BooleanField, F, Func, Q, QuerySet

from apps.audit.models import Entry
from apps.core.tenancy import current_database, require_org_id, tenant
from apps.core.threads import in_thread

_EXPORTED_AT_ONCE = 1000
# PostgreSQL reads a whole index for DISTINCT. This hops from each type to the next.
_TYPES = """
WITH RECURSIVE found AS (
    SELECT min(type) AS type FROM audit_entry WHERE org_id = %(org)s
    UNION ALL
    SELECT (SELECT min(type) FROM audit_entry WHERE org_id = %(org)s AND type > found.type)
    FROM found WHERE type IS NOT NULL
)
SELECT type FROM found WHERE type IS NOT NULL
"""


@dataclass(frozen=True)
class Trail:
    """What belongs to a run or a session: the entries about these things, or by these actors."""

    subjects: Collection[UUID] = ()
    actors: Collection[str] = ()


@dataclass(frozen=True)
class Search:
    type: str = ""
    """A type, or a family such as `ruling`."""
    actor: str = ""
    trails: Collection[Trail] = ()
    since: date | None = None
    until: date | None = None
    """Days in UTC. Both are included."""

    @property
    def leaves_gaps(self) -> bool:
        return bool(self.type or self.actor or self.trails)

    def entries(self) -> QuerySet[Entry]:
        found = chain().filter(*map(_on, self.trails), self._within_its_days())
        if self.type:
            types = [each for each in entry_types() if f"{each}.".startswith(f"{self.type}.")]
            found = found.filter(type__in=types)
        return found.filter(actor=self.actor) if self.actor else found

    def _within_its_days(self) -> Q:
        """As a range of numbers, so that the days are a segment even if a clock stepped back."""
        numbers, bounds = chain().order_by("time", "seq").values_list("seq", flat=True), Q()
        if self.since:
            first = numbers.filter(time__gte=f"{self.since}T00").first()
            bounds &= Q(seq__gte=first) if first else Q(seq=0)
        if self.until:
            bounds &= Q(seq__lte=numbers.filter(time__lt=f"{self.until}T24").last() or 0)
        return bounds


def chain() -> QuerySet[Entry]:
    """By value: the row policy alone leads PostgreSQL to no index."""
    return Entry.objects.filter(org_id=require_org_id()).order_by("seq")


def entry_types() -> list[str]:
    with connections[current_database()].cursor() as cursor:
        cursor.execute(_TYPES, {"org": require_org_id()})
        return [name for (name,) in cursor.fetchall()]


def _on(trail: Trail) -> Func:
    """Its numbers are found first. Given a join, PostgreSQL would walk the chain to fill a page."""
    theirs = Q(subject__in=[*map(str, trail.subjects)]) | Q(actor__in=trail.actors)
    numbers = chain().filter(theirs).order_by().values("seq")
    return Func(
        F("seq"),
        ArraySubquery(numbers),
        template="%(expressions)s)",
        arg_joiner=" = ANY(",
        output_field=BooleanField(),
    )


def exported(search: Search) -> AsyncIterator[str]:
    """Those that there are now, as JSON Lines. Django would gather a plain iterator whole."""
    org_id, last = require_org_id(), chain().values_list("seq", flat=True).last() or 0
    entries = search.entries().filter(seq__lte=last)

    def batch(after: int) -> tuple[str, int]:
        with tenant(org_id):
            rows = list(entries.filter(seq__gt=after)[:_EXPORTED_AT_ONCE])
        return "".join(map(line_of, rows)), rows[-1].seq if rows else last

    async def batches() -> AsyncIterator[str]:
        after = 0
        while after < last:
            lines, after = await in_thread(batch, after)
            yield lines

    return batches()


def line_of(entry: Entry) -> str:
    return json.dumps(entry.as_exported(), separators=(",", ":")) + "\n"
