"""Who did what on an issue, from its changelog and its comments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from apps.core.text import digest
from apps.integrations.contract import Act
from apps.integrations.jira.adf import mentioned_in
from apps.integrations.jira.from_adf import to_markdown
from apps.integrations.jira.shapes import Comment, Fields, History, Item, User


@dataclass(frozen=True)
class Record:
    fields: Fields
    changelog: list[History]
    """Oldest first, and read after `fields`, so that it accounts for all of them."""
    us: str

    def acts(self) -> Iterator[Act]:
        if self.fields.is_assigned_to(self.us):
            yield self._origin(Act.Kind.ASSIGNED, "assignee", lambda item: item.to == self.us)
        for label in self.fields.labels:
            yield self._labelling(label)
        if self.us in mentioned_in(self.fields.description):
            yield self._mention()

    def _labelling(self, label: str) -> Act:
        def adds_it(item: Item) -> bool:
            return label in set((item.after or "").split()) - set((item.before or "").split())

        return self._origin(Act.Kind.LABELLED, "labels", adds_it, label, name=digest(label)[:16])

    def _mention(self) -> Act:
        def adds_it(item: Item) -> bool:
            """The changelog has wiki markup, in which a mention is the account's id."""
            return self.us in (item.after or "") and self.us not in (item.before or "")

        text = to_markdown(self.fields.description)
        return self._origin(Act.Kind.MENTIONED, "description", adds_it, text)

    def _origin(
        self,
        kind: Act.Kind,
        field: str,
        brings_it: Callable[[Item], bool],
        text: str = "",
        *,
        name: str = "",
    ) -> Act:
        """The last change that brought it about. With none, the issue was filed that way."""
        changes = (
            history
            for history in reversed(self.changelog)
            for item in history.items
            if (item.field_id or item.field) == field and brings_it(item)
        )
        # The creator, since anyone may name anyone as the reporter.
        filing = ("filed", self.fields.creator, self.fields.created)
        when, by, at = next(((each.id, each.author, each.created) for each in changes), filing)
        return Act(f"{name or field}:{when}", kind, (by or User()).account, at, text)


def comment_acts(comments: list[Comment], us: str) -> Iterator[Act]:
    """Words that somebody else has rewritten are no longer their author's, and are no act."""
    for comment in comments:
        if (comment.update_author or comment.author).account_id == comment.author.account_id:
            kind = Act.Kind.MENTIONED if us in mentioned_in(comment.body) else Act.Kind.COMMENTED
            by, text = comment.author.account, to_markdown(comment.body)
            yield Act(f"comment:{comment.id}", kind, by, comment.created, text)
