"""Holding each write in a shared tree to the claims.

Rensei's own tools say which entities they are about to change, and write under the file's lock.
A harness's own tool does neither, so it needs the whole file.
"""

from collections.abc import Sequence
from uuid import UUID

from apps.collab import claims, groups, modes, reviews, selectors, strays
from apps.collab.models import Claim, Collaborator, Edit, HeldEdit, Mode
from apps.collab.targets import Target
from apps.core.errors import Problem, Refusal
from apps.core.text import clip
from apps.core.unit import unit, unit_of_work
from apps.policy.vocabulary import Caller as Principal
from apps.runner.protocol import Change, Permit, ToolCall, shares_a_tree
from apps.sessions.checks import call_checks
from apps.sessions.services import redact

_KEPT_DIFF_CHARACTERS = 20_000


@unit_of_work
def permit(change: Change, *, actor: Collaborator) -> Permit:
    """Answer a tool that holds the file's lock. A granted change counts as made."""
    groups.enter(actor)
    file = Target.parse(change.path)
    last = selectors.last_edits(actor.collaboration_id).filter(path=file.path).first()
    if last and (last.author_id, last.digest) == (actor.id, change.after):
        return Permit("granted")  # The runner has repeated the request.
    if last and last.digest != change.before:
        strays.note(actor.collaboration, file.path, change.before)

    entities = [Target.parse(f"{file}::{name}") for name in change.entities or ()]
    # Text between entities is nobody's, unless somebody has the file.
    if theirs := [c for c in selectors.claims_against(actor, [file]) if c.on.covers(file)]:
        raise claims.Claimed(theirs)
    held = _hold([file] if change.entities is None else entities, by=actor)
    if actor.mode == Mode.REVIEWABLE and (objection := _objection_of_a_peer(change, actor)):
        return objection
    created = [str(each) for each in entities if each.entity in change.created]
    removed = [str(each) for each in entities if each.entity in change.removed]
    actor.edits.create(
        collaboration=actor.collaboration,
        means=Edit.Means.TOOL,
        path=file.path,
        entities=change.entities or [],
        created=created if change.before else [file.path, *created],
        removed=removed if change.after else [file.path],
        diff=clip(redact(change.diff), _KEPT_DIFF_CHARACTERS),
        digest=change.after,
        token=max((claim.token for claim in held), default=None),
    )
    return Permit("granted")


def _objection_of_a_peer(change: Change, author: Collaborator) -> Permit | None:
    review = reviews.review_of(change, by=author)
    if review.state == HeldEdit.State.HELD:
        then = "You get mail once a peer has reviewed it. Then repeat this call."
        return Permit("held", f"Nothing is changed: this is held as edit {review.number}. {then}")
    if review.state == HeldEdit.State.REJECTED:
        return Permit("refused", f"`{review.reviewer}` has rejected this edit. {review.note}")
    review.state = HeldEdit.State.APPLIED
    review.save(update_fields=["state"])
    return None


def _hold(targets: Sequence[Target], *, by: Collaborator) -> list[Claim]:
    """The claims that a write goes under. It takes those that are missing, and renews the rest."""
    targets = [*targets, *modes.turn_of(by)]
    mine = [claim for claim in selectors.claims_of(by) if any(map(claim.on.covers, targets))]
    claims.renew(Claim.objects.filter(id__in=[claim.id for claim in mine]))
    if missing := [t for t in targets if not any(claim.on.covers(t) for claim in mine)]:
        _require_unfenced(missing, by)
        mine += claims.grant(claims.Intent("An edit", missing), to=by)
    return mine


def _require_unfenced(targets: Sequence[Target], me: Collaborator) -> None:
    """An agent whose claim ran out and went to another is working from what it no longer knows."""
    history = list(me.collaboration.claims.select_related("holder__agent").order_by("token"))
    for target in (target for target in targets if not target.resource):
        on_it = [claim for claim in history if claim.on.overlaps(target)]
        mine = next((claim for claim in reversed(on_it) if claim.holder == me), None)
        ran_out = mine and mine.on.covers(target) and not mine.is_given_up
        if mine and ran_out and on_it[-1].token > mine.token:
            raise Refusal(
                "stale_claim",
                f"Your claim on {mine} (token {mine.token}) ran out, and `{on_it[-1].holder}` has "
                f"had it since (token {on_it[-1].token}). Declare your intent, and read it again.",
            )


def _objection_to_a_whole_file(principal: Principal, call: ToolCall) -> str | None:
    if call.action != "file.write" or call.asks_permit or not shares_a_tree(principal.tools):
        return None
    if call.target.startswith(("/", "../")):  # It is no part of the tree.
        return None
    me = groups.collaborator_in(UUID(principal.session_id))
    ours = "Rensei's `edit_entity` and `edit_file`"
    try:
        with unit():
            groups.lock_group(me.collaboration_id)
            me.refresh_from_db(fields=["mode", "partner"])
            if me.mode == Mode.REVIEWABLE:
                return f"A peer reviews your edits, and only {ours} can wait for that."
            file = Target.parse(call.target)
            held = [claim.id for claim in _hold([file], by=me) if claim.on.covers(file)]
            Claim.objects.filter(id__in=held).update(opened=True)
    except Problem as problem:
        return f"This tool needs the whole file, which {ours} do not. {problem.message}"
    return None


call_checks.register("claims", _objection_to_a_whole_file)
