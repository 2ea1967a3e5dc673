from rest_framework import authentication
from rest_framework.request import Request

from apps.orgs.authentication import bearer_token
from apps.runner.protocol import AGENT_TOKEN_PREFIX
from apps.sessions import selectors
from apps.sessions.views import refuse_agent


class AgentsKeepOut(authentication.BaseAuthentication):
    """Authenticates nobody. It knows an agent's token, so that using one here is recorded."""

    def authenticate(self, request: Request) -> None:
        token = bearer_token(request)
        if token.startswith(AGENT_TOKEN_PREFIX) and (session := selectors.session_of_agent(token)):
            raise refuse_agent(session, request._request)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
