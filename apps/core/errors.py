"""The errors that a person or a program is meant to read."""


class Problem(Exception):
    """Something went wrong. The message says what, to what, and what to do next."""

    status = 400

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message}

    @property
    def headers(self) -> dict[str, str]:
        return {}


class Invalid(Problem):
    """The input cannot be used as it is."""


class NotFound(Problem):
    """Missing, or not the caller's to see. The two look alike on purpose."""

    status = 404

    def __init__(self, thing: str) -> None:
        super().__init__("not_found", f"There is no such {thing}, or it is not yours to see.")


class Refusal(Problem):
    """A well-formed request that the rules turn down. It goes on the audit chain."""

    status = 409
    recorded = False


class Forbidden(Refusal):
    """A refusal because of who is asking."""

    status = 403


class TooManyRequests(Problem):
    status = 429

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__("too_many_requests", message)
        self._retry_after = retry_after

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self._retry_after)}


class Unavailable(Problem):
    """An outside service cannot be used just now. Whatever needs it waits, and tries again."""

    status = 503

    def __init__(self, message: str, *, code: str = "service_unavailable") -> None:
        super().__init__(code, message)


class DatabaseAway(Unavailable):
    def __init__(self) -> None:
        message = "The database is not answering. Try again, or run `rensei doctor`."
        super().__init__(message, code="unavailable")
