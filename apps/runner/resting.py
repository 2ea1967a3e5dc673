"""An agent that ends its turn while others owe it mail is waiting, and its model is left alone."""

from collections.abc import Callable

from apps.runner.protocol import LONGEST_WAIT_SECONDS
from apps.runner.stage import Stage


def rest(stage: Stage, *, tick: Callable[[], object]) -> bool:
    """Return when there is mail, or none to expect. Says whether it waited.

    `tick` passes a moment, and ends the rest if it returns something true. A rest is as long as a
    long poll at most, so two agents that wait for each other are both prompted.
    """
    spool, deadline = stage.spool, stage.clock.now() + LONGEST_WAIT_SECONDS
    with spool.resting():
        if spool.mail.held or not spool.expects_mail:
            return False
        stage.door.under_way.add(rest)  # So that it is not taken for a stall.
        try:
            while spool.expects_mail and not spool.mail.held and stage.clock.now() < deadline:
                if tick():
                    break
        finally:
            stage.door.under_way.discard(rest)
    return True
