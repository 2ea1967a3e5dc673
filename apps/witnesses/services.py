from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.audit import secret_use
from apps.audit.checkpoints import make_checkpoint
from apps.core.actors import SYSTEM
from apps.core.errors import Problem
from apps.core.locks import lock
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.witnesses import sending
from apps.witnesses.models import CheckpointStore
from apps.witnesses.selectors import due_stores

_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 900


@unit_of_work
def save_store(store: CheckpointStore, *, actor: Person) -> CheckpointStore:
    """It is tried at once, so that a mistake shows while its maker is looking."""
    require_org_admin(actor, "choose where checkpoints are sent")
    row = CheckpointStore.objects.filter(id=store.id)
    is_same_place = row.filter(url=store.url, protocol=store.protocol).exists()
    save_configuration(store, actor=actor, operator_fields=["private_address"])
    if not is_same_place:
        row.update(sent_size=0, sent_at=None, problem="", failures=0)
    return send_soon(store, actor=actor)


@unit_of_work
def send_soon(store: CheckpointStore, *, actor: Person) -> CheckpointStore:
    require_org_admin(actor, "send a checkpoint")
    CheckpointStore.objects.filter(id=store.id).update(due_at=timezone.now())
    store.refresh_from_db()
    return store


@unit_of_work
def delete_store(store: CheckpointStore, *, actor: Person) -> None:
    require_org_admin(actor, "choose where checkpoints are sent")
    delete_configuration(store, actor=actor)


def send_if_due(store_id: UUID) -> None:
    """The outcome goes in the store's row. On the chain, each would call for another checkpoint."""
    with lock(f"checkpoint-store:{store_id}", wait=False) as is_held:
        if not is_held or (store := due_stores().filter(id=store_id).first()) is None:
            return
        try:
            outcome = _send_news(store) | {"problem": "", "failures": 0}
            pause = settings.RENSEI_CHECKPOINT_SECONDS
        except Problem as problem:
            outcome = {"problem": problem.message, "failures": store.failures + 1}
            pause = min(_FIRST_RETRY_SECONDS << min(store.failures, 10), _LONGEST_RETRY_SECONDS)
        # If someone has saved it meanwhile, it stays due.
        unchanged = CheckpointStore.objects.filter(id=store_id, due_at=store.due_at)
        unchanged.update(**outcome, due_at=timezone.now() + timedelta(seconds=pause))


def _send_news(store: CheckpointStore) -> dict[str, object]:
    checkpoint = make_checkpoint()
    if checkpoint.size == store.sent_size:
        return {}
    if store.secret_name:
        secret_use.note_hourly(SYSTEM, store.secret_name, purpose="checkpoint", org_id=store.org_id)
        checkpoint = make_checkpoint()  # Or that entry would call for another.
    sending.send(checkpoint, to=store)
    return {"sent_size": checkpoint.size, "sent_at": timezone.now()}
