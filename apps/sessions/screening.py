"""Which of many files a session may read, for a tool that has been allowed to look in a folder."""

from uuid import UUID

from apps.audit import services as audit
from apps.core.errors import Invalid
from apps.core.text import digest, storable
from apps.core.unit import unit
from apps.policy.judge import judge
from apps.policy.selectors import policy_in_force
from apps.runner.protocol import MAX_SCREENED_PATHS, Screening, ToolCall
from apps.sessions.selectors import caller_of
from apps.sessions.services import hold

_MAX_PATH_CHARACTERS = 4096


def readable(session_id: UUID, screening: Screening) -> list[str]:
    """Cedar is asked about each file, and the chain gets one entry for them all."""
    if len(screening.paths) > MAX_SCREENED_PATHS:
        raise Invalid("invalid", f"Ask about at most {MAX_SCREENED_PATHS} paths at a time.")
    caller = caller_of(session_id)
    policy = policy_in_force(UUID(caller.project_id))
    tool = screening.tool if screening.tool in caller.tools else None

    def may_read(path: str) -> bool:
        if tool is None or len(path) > _MAX_PATH_CHARACTERS or storable(path) != path:
            return False
        call = ToolCall("file.read", path, tool)
        return judge(caller, call, policy=policy, during_setup=False).allowed

    allowed = list(filter(may_read, screening.paths))  # Outside the unit, which holds a lock.
    with unit():
        session = hold(session_id)
        allowed = [] if session.stop_as else allowed
        audit.append(
            session,
            "files.screened",
            tool=tool,
            allowed=len(allowed),
            withheld=len(screening.paths) - len(allowed),
            paths=digest("\n".join(allowed)),
            policy=policy.hash,
        )
    return allowed
