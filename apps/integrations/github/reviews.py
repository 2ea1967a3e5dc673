"""Which reviews of a pull request stand, and whose approval is still wanted."""

from collections import defaultdict

from apps.integrations.github import queries, shapes
from apps.integrations.github.client import GitHubClient
from apps.integrations.github.rules import Rules
from apps.repos.contract import Review

_VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
_UNBLOCKED = ("clean", "has_hooks", "unstable")


class Reviews:
    def __init__(self, client: GitHubClient, repository: str, pull: shapes.Pull) -> None:
        self.client, self.pull = client, pull
        self.organisation = repository.partition("/")[0]
        self.path = f"/repos/{repository}/pulls/{pull.number}"
        self.oldest_first = list(client.each(shapes.Review, f"{self.path}/reviews"))

    def standing(self) -> tuple[Review, ...]:
        notes = self._notes()
        latest: dict[int, Review] = {}
        for review in self.oldest_first:
            has_notes = review.state == "COMMENTED" and review.id in notes
            if review.user is None or not (review.state in _VERDICTS or has_notes):
                continue
            earlier = latest.pop(review.user.id, None)
            if review.state == "DISMISSED":
                continue
            approves, sha = review.state == "APPROVED", review.commit_id or ""
            said = [review.body, *notes.get(review.id, [])]
            # Each comment that is posted singly is a review of its own, and they add up.
            if earlier and earlier.head_sha == sha and not (approves or earlier.approves):
                said.insert(0, earlier.text)
            by, text = review.user.account, "\n\n".join(filter(None, said))
            latest[review.user.id] = Review(str(review.id), by.id, by.handle, approves, sha, text)
        return tuple(latest.values())

    def _notes(self) -> dict[int | None, list[str]]:
        """Each review's comments on the code. A reply in a conversation asks for nothing."""
        notes = defaultdict(list)
        if self.pull.review_comments:
            for each in self.client.each(shapes.ReviewComment, f"{self.path}/comments"):
                line = each.original_line or each.line
                where = f"{each.path}:{line}" if line else each.path
                if each.in_reply_to_id is None:
                    notes[each.pull_request_review_id].append(f"{where}: {each.body}")
        return notes

    def missing(self, rules: Rules) -> tuple[str, ...]:
        if not (rules.approvals or rules.wants_owners) or self.pull.mergeable_state in _UNBLOCKED:
            return ()
        verdicts = {
            each.user.login: each.state
            for each in self.oldest_first
            if each.user and each.state in _VERDICTS
        }
        objectors = [f"@{who}" for who, said in verdicts.items() if said == "CHANGES_REQUESTED"]
        asked = self._asked()
        named = list(dict.fromkeys([*objectors, *(asked if rules.wants_owners else [])]))
        short = rules.approvals - list(verdicts.values()).count("APPROVED")
        if short <= 0:
            return self._despite_the_count(rules, named)
        if (unnamed := short - len(named)) > 0:
            hint = f" (asked: {', '.join(asked)})" if asked and not rules.wants_owners else ""
            named.append(f"{unnamed} more {'reviewer' if unnamed == 1 else 'reviewers'}{hint}")
        return tuple(named)

    def _despite_the_count(self, rules: Rules, named: list[str]) -> tuple[str, ...]:
        """Only GitHub knows who owns which file, and whose approval counts."""
        given = (self.pull, self.oldest_first, rules)
        found = self.client.recall(queries.PULL, given=given, id=self.pull.node_id)
        match found["node"]["reviewDecision"]:
            case "APPROVED":
                return ()
            case None:
                return tuple(named) if self.pull.mergeable_state == "blocked" else ()
        anyone = "a code owner" if rules.wants_owners else "a reviewer with write access"
        return tuple(named or [anyone])

    def _asked(self) -> list[str]:
        people = [f"@{user.login}" for user in self.pull.requested_reviewers or ()]
        teams = [f"@{self.organisation}/{team.slug}" for team in self.pull.requested_teams or ()]
        return people + teams
