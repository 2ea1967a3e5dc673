from uuid import UUID

from django.utils.text import slugify

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.text import digest
from apps.core.unit import unit, unit_of_work
from apps.orgs.access import Person
from apps.orgs.configuration import save_configuration
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.repos.contract import Standing, forges
from apps.repos.models import BRANCH_PREFIX, PullRequest, Repository


@unit_of_work
def save_repository(repository: Repository, *, actor: Person) -> Repository:
    """A location is reached with the host's own files and credentials, so an operator sets it."""
    require_role(actor, repository.project_id, Role.ADMIN, "manage its repositories")
    forges.require(repository.forge)
    return save_configuration(repository, actor=actor, operator_fields=["location"])


def branch_name(title: str, *, number: int, run_id: UUID) -> str:
    """Readable where the title allows, and valid and distinct whatever the title is."""
    words = slugify(title[:200])[:40].strip("-_")
    return BRANCH_PREFIX + "-".join(filter(None, [str(number), words, run_id.hex[:8]]))


def publish_pull_request(pull: PullRequest, *, commit: str) -> None:
    """Put `commit` on the branch, and open the pull request or bring it up to date."""
    forges[pull.repository.forge].publish(pull, commit=commit)
    opening, moving = pull._state.adding, pull.head_sha != commit
    with unit():
        pull.head_sha = commit
        pull.save()
        if opening or moving:
            audit.append(
                SYSTEM,
                "pull_request.opened" if opening else "pull_request.updated",
                pull_request=pull.id,
                repository=pull.repository_id,
                head_sha=commit,
                body=digest(pull.body),
            )


def merge_pull_request(
    pull: PullRequest, standing: Standing, *, base_sha: str, message: str, run_id: UUID
) -> bool:
    """Returns false if the forge's own queue is to do it."""
    merge_sha = forges[pull.repository.forge].merge(pull, base_sha=base_sha, message=message)
    if merge_sha:
        facts = {"head_sha": pull.head_sha, "base_sha": base_sha, "checks": standing.passed_checks}
        _record_merge(pull, merge_sha, run=run_id, **facts)
    return bool(merge_sha)


def adopt_merge(
    pull: PullRequest, standing: Standing, *, run_id: UUID, signed_sha: str, approval_owed: str = ""
) -> None:
    """Record a merge that a person or a queue made, and any sign-off or approval it skipped."""
    _record_merge(
        pull,
        standing.merge_sha or standing.head_sha,
        run=run_id,
        head_sha=standing.head_sha,
        checks=standing.passed_checks,
        merged_by=digest(standing.ended_by),
        signed_off=standing.head_sha == signed_sha,
        approval_owed=approval_owed,
    )


@unit_of_work
def _record_merge(pull: PullRequest, merge_sha: str, **facts: object) -> None:
    pull.merge_sha = merge_sha
    pull.save(update_fields=["merge_sha"])
    audit.append(SYSTEM, "pull_request.merged", pull_request=pull.id, merge_sha=merge_sha, **facts)
