"""What a branch's rulesets and its protection rule ask, as one who is no admin can read them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from apps.integrations.github import queries
from apps.integrations.github.client import GitHubClient
from apps.integrations.github.shapes import Branch, Repository, Requirement, Rule
from apps.integrations.http import Rejected

_ANY_APP = -1
_PROTECTIONS = {
    "requiresLinearHistory": "required_linear_history",
    "requiresSignatures": "required_signatures",
}
_OBSTACLES = {
    "required_signatures": "Commits must be signed, and Rensei's are not.",
    "update": "Only those who may bypass its rules can update the branch.",
    "required_deployments": "A deployment must succeed first.",
    "workflows": "Required workflows must pass.",
    "code_scanning": "Code scanning must report, and find nothing over its threshold.",
    "commit_message_pattern": "Commit messages must match a pattern.",
    "commit_author_email_pattern": "Authors' email addresses must match a pattern.",
    "committer_email_pattern": "Committers' email addresses must match a pattern.",
}
_OBSTRUCTING_PARAMETERS = {
    "require_code_owner_review": "A code owner must approve changes to the files that they own.",
    "required_reviewers": "Certain teams must approve changes to certain files.",
    "require_last_push_approval": "Someone other than its pusher must approve the last push.",
    "required_review_thread_resolution": "Every review conversation must be resolved.",
    "strict_required_status_checks_policy": "A pull request must be up to date with the branch.",
}


@dataclass(frozen=True)
class Rules:
    """They add up, and the strictest holds."""

    rules: list[Rule]
    protected_checks: list[Requirement]

    def has(self, kind: str) -> bool:
        return any(rule.type == kind for rule in self.rules)

    def values(self, parameter: str) -> list[Any]:
        return [value for rule in self.rules if (value := rule.parameters.get(parameter))]

    @property
    def has_queue(self) -> bool:
        return self.has("merge_queue")

    @property
    def approvals(self) -> int:
        return max(self.values("required_approving_review_count"), default=0)

    @property
    def wants_owners(self) -> bool:
        return bool(self.values("require_code_owner_review") or self.values("required_reviewers"))

    @property
    def checks(self) -> list[Requirement]:
        named = [(each.context, each.app_id) for each in self.protected_checks]
        for listed in self.values("required_status_checks"):
            named += [(each["context"], each.get("integration_id")) for each in listed]
        required = (
            Requirement(context=context, app_id=None if app_id == _ANY_APP else app_id)
            for context, app_id in named
        )
        return list(dict.fromkeys(required))

    def merge_method(self, repository: Repository) -> str | None:
        """The first that is allowed, in the order of GitHub's own button."""
        enabled = {
            "merge": repository.allow_merge_commit and not self.has("required_linear_history"),
            "squash": repository.allow_squash_merge,
            "rebase": repository.allow_rebase_merge,
        }
        for method in filter(enabled.get, enabled):
            if all(method in allowed for allowed in self.values("allowed_merge_methods")):
                return method
        return None

    def obstacles(self) -> Iterator[str]:
        if count := self.approvals:
            yield f"{count} {'reviewer' if count == 1 else 'reviewers'} must approve."
        if names := dict.fromkeys(each.context for each in self.checks):
            yield f"These checks must pass: {', '.join(names)}."
        yield from (said for name, said in _OBSTRUCTING_PARAMETERS.items() if self.values(name))
        yield from (said for kind, said in _OBSTACLES.items() if self.has(kind))


def read(client: GitHubClient, repository: str, branch: str, *, fresh: bool = False) -> Rules:
    name = quote(branch, safe="")
    found = client.one(Branch, f"/repos/{repository}/branches/{name}")
    rules = _rulesets(client, f"/repos/{repository}/rules/branches/{name}")
    if found.is_protected:
        rules += _protection(client, repository, branch, fresh=fresh)
    return Rules(rules, found.required)


def _rulesets(client: GitHubClient, path: str) -> list[Rule]:
    try:
        return list(client.each(Rule, path))
    except Rejected as refusal:
        if "Upgrade to GitHub" in refusal.message:  # A private repository on the free plan.
            return []
        raise


def _protection(
    client: GitHubClient, repository: str, branch: str, *, fresh: bool
) -> Iterator[Rule]:
    """A branch protection rule, in the words of a ruleset."""
    owner, name = repository.split("/")
    names = {"owner": owner, "name": name, "branch": branch, "ref": f"refs/heads/{branch}"}
    found = client.recall(queries.PROTECTION, given=None, fresh=fresh, **names)["repository"]
    rule = (found["ref"] or {}).get("refUpdateRule") or {}
    reviews = {
        "required_approving_review_count": rule.get("requiredApprovingReviewCount"),
        "require_code_owner_review": rule.get("requiresCodeOwnerReviews"),
        "required_review_thread_resolution": rule.get("requiresConversationResolution"),
    }
    yield Rule(type="pull_request", parameters=reviews)
    yield from (Rule(type=kind) for flag, kind in _PROTECTIONS.items() if rule.get(flag))
    if found["mergeQueue"]:
        yield Rule(type="merge_queue")
