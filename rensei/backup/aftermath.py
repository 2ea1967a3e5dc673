"""The first start after a restore, before anything is served."""

import json

import celery_app  # noqa: F401 (the news that a session has ended is sent through it)
from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.tenancy import across_orgs, tenant
from apps.core.unit import unit
from apps.orgs.models import Org
from apps.sessions.ending import end_session
from apps.sessions.models import Session, State
from rensei.home import Home


def settle(home: Home) -> None:
    """Mark where each chain goes on from, and shut out any runner that is still alive."""
    backup = json.loads(home.restored.read_text())
    for org_id in Org.objects.values_list("id", flat=True):
        with tenant(org_id), across_orgs("note a restore"), unit():
            audit.append(SYSTEM, "backup.restored", **backup)
            live = Session.objects.filter(org=org_id, ended_at=None)
            for session_id in live.values_list("id", flat=True):
                end_session(session_id, State.CRASHED, reason="Rensei was restored from a backup.")
    home.restored.unlink()
