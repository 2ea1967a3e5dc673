import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from uuid import UUID

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.errors import Refusal
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.policy.selectors import policy_in_force
from apps.profiles import cascade
from apps.profiles.arms import Arm, ModelAccess
from apps.profiles.pauses import pause_on
from apps.profiles.selectors import access_for, key_for, profile_named
from apps.routing.fitness import harness_exclusion
from apps.routing.models import STAGES, Candidate, Decision, Exclusion, Mode, candidate_list
from apps.routing.ranking import distinct, rank
from apps.routing.selectors import beliefs_about, is_killed, routing_policy
from apps.runner.harnesses import HARNESSES

MAX_CRASHES_OF_AN_ARM = 2
"""One may be the machine's. After two at one piece of work, another arm has a turn."""

_REMEDIES: dict[Exclusion | None, str] = {
    Exclusion.NOT_INSTALLED: "Run `rensei harness install {harness}` on Rensei's host.",
    Exclusion.POLICY: "The org's policy does not allow {harness} here. Choose another harness.",
    Exclusion.NO_PROFILE: "Name a model for {harness}, as with --model PROVIDER:MODEL.",
    Exclusion.NO_TERMINAL: "A person cannot drive {harness}. Choose Claude Code, Codex, Pi, "
    "OpenCode or a command.",
    Exclusion.NO_COMMON_WIRE: "Choose a provider that {harness} speaks to: `rensei harness list`.",
}


class Unroutable(Refusal):
    pass


class AllPaused(Exception):
    """Every arm that could do the work is waiting for a provider's reset. It is no refusal."""

    def __init__(self, fact: str) -> None:
        super().__init__(f"{fact} The run goes on by itself then.")
        self.fact = fact


@dataclass(frozen=True)
class Work:
    project_id: UUID
    work_type: str
    overrides: cascade.Overrides
    needs_mcp_plugins: bool = False
    failed_arms: Collection[Arm] = ()
    """Arms whose provider has just failed at this very work."""
    limited_arms: Collection[Arm] = ()
    """Those that met a rate limit at it. They are used again after the reset."""
    needs_a_terminal: bool = False
    pinned: bool = False
    """Its first usable arm has been ruled on or promised, so ranking must not choose another."""
    crashed_arms: Sequence[Arm] = ()
    """One for each session that has crashed at this very work."""


def _exclusion(arm: Arm, work: Work) -> Exclusion | None:
    harness = HARNESSES[arm.harness]
    if arm in work.failed_arms:
        return Exclusion.PROVIDER_FAILED
    if work.needs_mcp_plugins and not harness.takes_plugins:
        return Exclusion.PLUGINS_UNSUPPORTED
    if work.needs_a_terminal and not harness.has_a_terminal:
        return Exclusion.NO_TERMINAL
    if harness.needs_command and not arm.command:
        return Exclusion.NO_COMMAND
    if not arm.profile:
        return Exclusion.NO_PROFILE if harness.needs_model else None
    if (profile := profile_named(arm.profile)) is None:
        return Exclusion.UNKNOWN_PROFILE
    if not profile.is_active:
        return Exclusion.PROFILE_INACTIVE
    if (access := profile.access(harness.wires)) is None:
        return Exclusion.NO_COMMON_WIRE
    if (entry := profile.entry) and entry.harnesses and arm.harness not in entry.harnesses:
        return Exclusion.SUBSCRIPTION_TERMS
    return Exclusion.NO_CREDENTIAL if key_for(access) is None else None


def _key_of(arm: Arm, access: ModelAccess | None) -> str:
    """Evidence follows the model and not the profile, which can be renamed or repointed."""
    program = f"{arm.harness}#{digest(arm.command)[:8]}" if arm.command else arm.harness
    return f"{program}/{access.provider}:{access.model}" if access else program


def _candidate(arm: Arm, work: Work) -> Candidate:
    found = [_exclusion(arm, work), harness_exclusion(arm.harness, work.project_id, work.work_type)]
    if reasons := [each for each in found if each]:
        return Candidate(arm=arm, excluded=min(reasons, key=lambda each: STAGES.index(each.stage)))
    if (access := access_for(arm)) and (pause := pause_on(access)):
        excluded = Exclusion.PROVIDER_FAILED if arm in work.limited_arms else Exclusion.PAUSED
        return Candidate(arm=arm, excluded=excluded, paused_until=pause.until)
    return Candidate(arm=arm, key=_key_of(arm, access))


def _without_crashing(candidates: list[Candidate], work: Work) -> list[Candidate]:
    """A crash is no evidence, so ranking alone would go on drawing an arm that always crashes."""
    steadier = [
        Candidate(arm=each.arm, excluded=Exclusion.CRASHING)
        if not each.excluded and work.crashed_arms.count(each.arm) >= MAX_CRASHES_OF_AN_ARM
        else each
        for each in candidates
    ]
    return candidates if all(each.excluded for each in steadier) else steadier


def _require_no_wait(candidates: list[Candidate]) -> None:
    if resets := [(c.paused_until, c.arm.profile) for c in candidates if c.paused_until]:
        until, profile = min(resets)
        raise AllPaused(
            f"The provider of {profile} is limiting its key until {until:%Y-%m-%d %H:%M:%S} UTC."
        )


def weigh(work: Work) -> Decision:
    """The decision before any ranking, unsaved: the first arm that nothing excludes."""
    resolution = cascade.resolve(work.project_id, work.work_type, work.overrides)
    if resolution is None:
        raise Unroutable(
            "no_model",
            f"No model is assigned to {work.work_type} work. "
            "Pass --model PROVIDER:MODEL or --agent-command CMD, or add an assignment.",
        )
    candidates = _without_crashing([_candidate(arm, work) for arm in resolution.arms], work)
    chosen = next((i for i, candidate in enumerate(candidates) if not candidate.excluded), None)
    if chosen is None:
        _require_no_wait(candidates)
        reasons = "; ".join(map(str, candidates))
        first = candidates[0]
        remedy = _REMEDIES.get(first.excluded, "Correct the arms at the {scope} scope.")
        remedy = remedy.format(harness=first.arm.harness, scope=resolution.scope)
        raise Unroutable(
            "no_candidate", f"No arm can do {work.work_type} work ({reasons}). {remedy}"
        )
    return Decision(
        project_id=work.project_id,
        work_type=work.work_type,
        scope=resolution.scope,
        candidates=candidate_list.dump_python(candidates, mode="json"),
        chosen=chosen,
        policy_hash=policy_in_force(work.project_id).hash,
        arm_key=candidates[chosen].key,
        basis=Decision.Basis.PINNED,
        propensity=1,
    )


def prepare_to_rank(work: Work) -> None:
    """Call it before taking a lock: scipy is slow to load, and large, so it waits to be needed."""
    resolution = cascade.resolve(work.project_id, work.work_type, work.overrides)
    if resolution and len(resolution.arms) > 1 and not is_killed():
        import_module("scipy.special")


def _rank(decision: Decision) -> None:
    candidates = candidate_list.validate_python(decision.candidates)
    keys = distinct({index: each.key for index, each in enumerate(candidates) if not each.excluded})
    if len(keys) == 1:
        return
    if is_killed():  # Before any arithmetic, so that the switch also stops a fault in that.
        decision.basis = Decision.Basis.KILLED
        return
    policy, beliefs = routing_policy(), beliefs_about(decision.work_type)
    ranking = rank(keys, beliefs, seed=secrets.token_hex(16), cost_weight=policy.cost_weight)
    decision.basis, decision.ranking = policy.mode, ranking.model_dump()
    if policy.mode == Mode.LIVE:
        decision.chosen, decision.arm_key = ranking.drawn, keys[ranking.drawn]
        decision.propensity = ranking.probability_of(ranking.drawn)


@unit_of_work
def route(work: Work) -> Decision:
    decision = weigh(work)
    if not (work.pinned or work.needs_a_terminal):
        _rank(decision)
    decision.save()
    candidates = [
        {
            "harness": candidate.arm.harness,
            "profile": candidate.arm.profile,
            "command": candidate.arm.command and digest(candidate.arm.command),
            "excluded": candidate.excluded,
        }
        for candidate in candidate_list.validate_python(decision.candidates)
    ]
    audit.append(
        SYSTEM,
        "routing.decided",
        decision=decision.id,
        work_type=decision.work_type,
        scope=decision.scope,
        candidates=candidates,
        chosen=decision.chosen,
        policy=decision.policy_hash,
        basis=decision.basis,
        propensity=str(decision.propensity),
        ranking=(ranking := decision.ranked) and ranking.digest,
    )
    return decision
