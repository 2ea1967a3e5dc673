"""All that a runner is told about its session."""

from collections.abc import Callable

from django.conf import settings

from apps.agents.models import McpServer
from apps.agents.selectors import a2a_token_of
from apps.core.registry import Registry
from apps.orgs.models import Secret
from apps.orgs.selectors import secret_values
from apps.projects import provisions
from apps.projects.declaration import Declaration
from apps.projects.models import toolchain_shape
from apps.runner.protocol import Brief, Checkout, Job, OutsideAgent, Plugin, Toolchain
from apps.runner.provisions import Provisions
from apps.sessions.models import Session

_SALVAGE_SECONDS = 600

amendments: Registry[Callable[[Session, Job], Job]] = Registry("amendment")
"""What upper floors add to a job, in the unit that starts its session."""


def job_for(session: Session, runner_token: str, agent_token: str) -> Job:
    context, access = session.context, session.model_access
    servers = session.card.mcp_servers if session.card else []
    brief = Brief(
        work_type=session.work_type,
        attempt=session.attempt,
        instructions=context.instructions,
        prompt=context.prompt,
        tools=session.tools,
        plugins=[server.name for server in servers],
        wire=access.wire if access else "",
        model=access.model if access else "",
        max_output_tokens=access.max_output_tokens if access else 0,
        context_tokens=access.context_tokens if access else 0,
        base=context.checkout["base"],
        sparse=bool(session.card and session.card.sparse),
    )
    job = Job(
        session_id=str(session.id),
        platform_url=settings.RENSEI_URL,
        runner_token=runner_token,
        agent_token=agent_token,
        checkout=Checkout(**context.checkout),
        toolchain=toolchain_shape.validate_python(context.toolchain),
        provisions=provisions.for_runner(context.provisions, is_check=not session.harness),
        brief=brief,
        plugins={server.name: _plugin(server) for server in servers},
        harness=session.harness,
        command=session.command,
        setup_command=context.setup_command,
        setup_must_pass=context.setup_must_pass,
        attachments=context.attachments,
        commit_message=context.commit_message,
        timeout_seconds=session.timeout_seconds,
        stall_seconds=session.stall_seconds,
        patience_seconds=settings.RENSEI_RUNNER_PATIENCE_SECONDS,
        secrets=secret_values(),
        outside_agent=_outside_agent(session),
        interactive=session.interactive,
        limits=session.pool.limits,
    )
    for name in amendments:
        job = amendments[name](session, job)
    return job


def salvage_job_for(session: Session, token: str) -> Job:
    """It holds nothing but what git needs."""
    return Job(
        session_id=str(session.id),
        platform_url=settings.RENSEI_URL,
        runner_token=token,
        agent_token="",
        checkout=Checkout(**session.context.checkout),
        toolchain=Toolchain(),
        provisions=Provisions(),
        brief=Brief(work_type=session.work_type),
        plugins={},
        harness="",
        command="",
        setup_command="",
        setup_must_pass=False,
        attachments={},
        commit_message=session.context.commit_message,
        timeout_seconds=_SALVAGE_SECONDS,
        stall_seconds=0,
        patience_seconds=_SALVAGE_SECONDS,
        secrets=[],
        limits=session.pool.limits,
        salvage=True,
    )


def secrets_used_by(session: Session, job: Job) -> list[tuple[str, str]]:
    """The name and the purpose of each secret that the runner or the gateway sends on for it."""
    declared = Declaration.model_validate(session.context.provisions.get("declared", {}))
    card, access, given = session.card, session.model_access, job.provisions
    uses = {(declared.test_secrets[variable], "tests") for variable in given.test_secrets}
    if given.sign_ins:
        uses |= {(registry.secret, "registry") for registry in declared.registries}
    if access:
        uses.add((access.secret_name, "model"))
    if card:
        uses |= {(server.secret_name, "plugin") for server in card.mcp_servers}
        uses.add((card.a2a_secret_name, "outside_agent"))
    return sorted((name, purpose) for name, purpose in uses if name)


def _outside_agent(session: Session) -> OutsideAgent | None:
    if not (session.card and session.card.a2a_url):
        return None
    token = a2a_token_of(session.card) or ""
    return OutsideAgent(session.card.a2a_url, token, context_id=str(session.origin))


def _plugin(server: McpServer) -> Plugin:
    secret = Secret.objects.filter(name=server.secret_name).first()
    return Plugin(server.url, secret.reveal().strip() if secret else "")
