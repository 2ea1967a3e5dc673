"""The settings of a project that could hold a merge up, each in a sentence."""

import re
from collections.abc import Iterator

from apps.integrations.gitlab.client import GitLabClient, Role, project_path
from apps.integrations.gitlab.shapes import ApprovalRule, Project, ProtectedBranch, PushRule
from apps.integrations.http import Rejected

_SETTINGS = {
    "archived": "The project is archived, so nothing can be pushed or merged.",
    "only_allow_merge_if_pipeline_succeeds": "Pipelines must succeed.",
    "only_allow_merge_if_all_discussions_are_resolved": "A person must resolve every thread.",
    "only_allow_merge_if_all_status_checks_passed": "External status checks must pass.",
    "prevent_merge_without_jira_issue": "The title or the description must name a Jira issue.",
}
_PUSH_RULES = {
    "reject_unsigned_commits": "Commits must be signed, and ours are not.",
    "commit_committer_check": "A committer's email must be one of the pushing account's.",
    "member_check": "A commit's author must be a GitLab user.",
    "reject_non_dco_commits": "Commits must have a Signed-off-by line.",
    "commit_message_regex": "Commit messages must match `{}`.",
    "branch_name_regex": "Branch names must match `{}`.",
    "author_email_regex": "An author's email must match `{}`.",
}


def obstacles(client: GitLabClient, project: Project, branch: str) -> list[str]:
    key = project.path_with_namespace
    path, role = project_path(key), client.role_in(key)
    found = [sentence for name, sentence in _SETTINGS.items() if getattr(project, name)]
    if role < Role.DEVELOPER:
        found.append(
            f"@{client.us.handle} cannot push. Give it the Developer role or a higher one."
        )
    for subject, sentences in {
        "branch and approval rules": _branch_rules(client, path, branch, role),
        "push rules": _push_rules(client, path),
    }.items():
        try:
            for sentence in sentences:
                found.append(sentence)
        except Rejected as refusal:
            if refusal.response.status_code == 403:
                found.append(f"There may be {subject} that only a Maintainer's token can read.")
            elif not client.is_missing(refusal):  # As on the free tier.
                raise
    return found


def _branch_rules(client: GitLabClient, path: str, branch: str, role: int) -> Iterator[str]:
    every = client.each(ProtectedBranch, f"{path}/protected_branches")
    protections = [each for each in every if _covers(each, branch)]
    if protections and not any(_may_merge(each, client.us.id, role) for each in protections):
        yield f"@{client.us.handle} may not merge into {branch}. Add it to Allowed to merge."
    if any(each.code_owner_approval_required for each in protections):
        yield "A code owner must approve changes to the files that they own."
    for rule in client.each(ApprovalRule, f"{path}/approval_rules"):
        if rule.applies_to_all_protected_branches:
            applies = bool(protections)
        else:
            named = rule.protected_branches
            applies = not named or any(_covers(each, branch) for each in named)
        if applies and (count := rule.approvals_required):
            yield f"The rule {rule.name!r} requires {count} approval{'' if count == 1 else 's'}."


def _push_rules(client: GitLabClient, path: str) -> Iterator[str]:
    rule = client.parse(PushRule, client.get(f"{path}/push_rule") or {})  # Null if there is none.
    for name, sentence in _PUSH_RULES.items():
        if value := getattr(rule, name):
            yield sentence.format(value)


def _covers(protection: ProtectedBranch, branch: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, protection.name.split("*"))), branch))


def _may_merge(protection: ProtectedBranch, account_id: str, role: int) -> bool:
    """A group that is allowed may have us in it. Level 0 is "No one"."""
    return any(
        str(each.user_id) == account_id
        if each.user_id
        else bool(each.group_id) or 0 < (each.access_level or 0) <= role
        for each in protection.merge_access_levels
    )
