from apps.tickets.backlog import Draft
from apps.tickets.models import Comment, Ticket
from apps.tickets.services import enter_sub_ticket


class BuiltInTracker:
    """Tickets that live in our own tables and nowhere else."""

    def comment(self, ticket: Ticket, *, key: str, text: str, closes: bool = False) -> None:
        Comment.objects.get_or_create(ticket=ticket, key=key, defaults={"text": text})

    def file(self, parent: Ticket, draft: Draft) -> Ticket:
        return enter_sub_ticket(parent, draft)

    def close(self, ticket: Ticket) -> None:
        """Our own row is the only record, and the service marks that."""

    def is_open(self, ticket: Ticket) -> bool:
        """Nobody but a run can close one, and a run may do so before it merges."""
        return True
