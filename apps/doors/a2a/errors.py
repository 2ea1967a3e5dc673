"""Our problems as A2A's errors. Each keeps its own code, and any scope and remedy, as data."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from a2a.utils import errors
from django.db import OperationalError

from apps.core.errors import DatabaseAway, Invalid, NotFound, Problem, Unavailable
from apps.swarm.selectors import NoSuchTask

logger = logging.getLogger(__name__)


@contextmanager
def as_a2a_errors(
    *, task_ended: type[errors.A2AError] = errors.UnsupportedOperationError
) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        kind = task_ended if problem.code == "task_ended" else _kind_of(problem)
        raise kind(problem.message, problem.as_json()) from None
    except OperationalError:
        away = DatabaseAway()
        raise errors.InternalError(away.message, away.as_json()) from None
    except ConnectionAbortedError:
        raise errors.InternalError("Nobody is waiting for this answer.") from None
    except errors.A2AError:
        raise
    except Exception:  # The SDK would send the caller its text.
        logger.exception("An A2A call failed")
        raise errors.InternalError("Rensei failed. Its operator has the log.") from None


def _kind_of(problem: Problem) -> type[errors.A2AError]:
    """A2A has no error for a refusal, and the official client drops the data of one of our own."""
    if isinstance(problem, NoSuchTask):
        return errors.TaskNotFoundError
    if isinstance(problem, Invalid | NotFound):
        return errors.InvalidParamsError
    if isinstance(problem, Unavailable):
        return errors.InternalError
    if problem.status == HTTPStatus.UNAUTHORIZED:
        return errors.InvalidRequestError
    return errors.UnsupportedOperationError
