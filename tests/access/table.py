"""Who may use what: each route, admin, socket and agent tool, with the least that it needs.

`askers.Who` lists the roles in order. A read with no line needs VIEWER, or ORG_ADMIN under
/admin/. Every write needs a line, with a valid body. The writes that are allowed are made in the
order of their lines, and deletions last.
"""

from tests.access.askers import Who
from tests.access.rules import needs
from tests.access.stock import ASKS_A_PERSON, REVISED
from tests.support.phases import plan

ANYONE, ANY_MEMBER, VIEWER, MEMBER = Who.ANYONE, Who.ANY_MEMBER, Who.VIEWER, Who.MEMBER
PROJECT_ADMIN, PROJECT_OWNER, ORG_ADMIN = Who.PROJECT_ADMIN, Who.PROJECT_OWNER, Who.ORG_ADMIN
ORG_OWNER, OPERATOR, NO_ONE = Who.ORG_OWNER, Who.OPERATOR, Who.NO_ONE
RUNNER, AGENT, SPAWN_KEY, SIGNER = Who.RUNNER, Who.AGENT, Who.SPAWN_KEY, Who.SIGNER

# Anyone may call these. They must show nothing of an org and change nothing in it.
_BAD_LINK = needs(ANYONE).at(token="not-a-link")
PUBLIC = {
    "GET /healthz": needs(ANYONE),
    "GET /livez": needs(ANYONE),
    "GET /readyz": needs(ANYONE),
    "GET /openapi.json": needs(ANYONE),
    "GET /schemas/*": needs(ANYONE),
    "GET /offline/": needs(ANYONE),
    "GET /service-worker.js": needs(ANYONE),
    "GET /.well-known/agent-card.json": needs(ANYONE),
    "GET /agent/v1/.well-known/agent-card.json": needs(ANYONE),
    "GET /api/": needs(ANYONE),
    "GET /admin/login/": needs(ANYONE),
    "GET /sign-in/": needs(ANYONE),
    "POST /sign-in/": needs(ANYONE, username="$username", password="a wrong one").but(
        notes_in="audit_entry"
    ),
    "GET /sign-in/code/": needs(ANYONE),
    "POST /sign-in/code/": needs(ANYONE, code="123456"),
    "POST /sso/": needs(ANYONE, org="no-such-org"),
    "GET /sso/<slug>/callback/": needs(ANYONE).but(query="code=a&state=b"),
    "GET /.well-known/rensei/orgs/<org_id>/jwks.json": needs(ANYONE),
    "GET /verify*": needs(ANYONE),
    "POST /verify": needs(ANYONE),
    "POST /verify/": needs(ANYONE),
    "GET /sign-in/<token>": _BAD_LINK,
    "POST /sign-in/pasted/": needs(ANYONE, link="not-a-link"),
    "GET /pair/<token>": _BAD_LINK,
    "GET /join/<token>": _BAD_LINK,
    "POST /join/<token>": _BAD_LINK,
    "POST /sign-out/": needs(ANYONE),
    "POST /admin/logout/": needs(ANYONE),
    "GET /oauth/linear/callback/": needs(ANYONE).but(query="code=a&state=$connection"),
}

# What follows a path in brackets tells several lines of one route apart.
_PROFILE = {"provider": "openai", "model": "m", "secret_name": "key"}
_IN_THE_PROJECT = {"project": "$slug", "environment": "default"}
API = {
    # People and keys. Anyone sees and revokes their own keys: these are somebody else's.
    "GET members/*": needs(ANY_MEMBER),
    "PATCH members/<pk>/": needs(ORG_ADMIN, role="admin"),
    "PATCH members/<pk>/ (to an owner)": needs(ORG_OWNER, role="owner"),
    "GET keys/*": needs(ORG_ADMIN),
    "POST keys/": needs(ANY_MEMBER, name="laptop"),
    "POST keys/<pk>/revoke/": needs(ORG_ADMIN),
    "GET spawn-keys/*": needs(ORG_ADMIN),
    "POST spawn-keys/": needs(MEMBER, name="laptop", project="$slug"),
    "POST spawn-keys/ (unsandboxed)": needs(OPERATOR, name="x", project="$slug", unsandboxed=True),
    "POST spawn-keys/<pk>/revoke/": needs(ORG_ADMIN),
    "GET invitations/*": needs(ORG_ADMIN),
    "POST invitations/": needs(ORG_ADMIN, name="A colleague"),
    "POST invitations/ (an owner)": needs(ORG_OWNER, name="An owner", role="owner"),
    "POST invitations/<pk>/revoke/": needs(ORG_ADMIN),
    "POST sign-in-links/": needs(ANY_MEMBER),
    "POST pairings/": needs(ANY_MEMBER).but(answered_as=400),  # There is no public address.
    "GET secrets/*": needs(ORG_ADMIN),
    "POST secrets/": needs(ORG_ADMIN, name="another", value="another value"),
    "DELETE secrets/<pk>/": needs(ORG_ADMIN),
    # The chain.
    "GET audit/*": needs(ORG_ADMIN),
    "GET audit/keys/": needs(ANY_MEMBER),
    "GET audit/inclusion/": needs(ORG_ADMIN).but(query="seq=1&size=2"),
    "GET audit/consistency/": needs(ORG_ADMIN).but(query="old_size=1&size=2"),
    "POST audit/rotate/": needs(ORG_ADMIN),
    "GET checkpoint-stores/*": needs(ORG_ADMIN),
    "POST checkpoint-stores/": needs(ORG_ADMIN, name="another", url="$https_url"),
    "PATCH checkpoint-stores/<pk>/": needs(ORG_ADMIN, name="renamed"),
    "POST checkpoint-stores/<pk>/send/": needs(ORG_ADMIN),
    "PATCH checkpoint-stores/<pk>/ (private)": needs(OPERATOR, private_address="$address"),
    "DELETE checkpoint-stores/<pk>/": needs(ORG_ADMIN),
    # Pools. Only an org's own daemon pools and its shares are its admins' to manage.
    "GET pools/*": needs(ANY_MEMBER),
    "POST pools/": needs(ORG_ADMIN, name="another", provider="daemon", capacity=0),
    "PATCH pools/<pk>/": needs(ORG_ADMIN, capacity=3),
    "POST pools/<pk>/check/": needs(ORG_ADMIN),
    "DELETE pools/<pk>/": needs(ORG_ADMIN),
    "GET machines/*": needs(ORG_ADMIN),
    "POST machines/<pk>/drain/": needs(ORG_ADMIN),
    "POST machines/<pk>/resume/": needs(ORG_ADMIN),
    "POST machines/<pk>/revoke/": needs(ORG_ADMIN),
    "POST machines/": needs(ORG_ADMIN, name="another", pool="$daemon_pool"),
    "GET sessions/<pk>/saved-work/": needs(VIEWER).but(answered_as=400),  # It left none.
    # Projects.
    "POST projects/": needs(ORG_ADMIN, name="Another"),
    "PATCH projects/<pk>/": needs(PROJECT_ADMIN, concurrency=50),
    "POST project-members/": needs(PROJECT_ADMIN, project="$project", member="$newcomer"),
    "PATCH project-members/<pk>/": needs(PROJECT_ADMIN, role="member"),
    "PATCH project-members/<pk>/ (to an owner)": needs(PROJECT_OWNER, role="owner").at(
        pk="$second_project_member"
    ),
    "DELETE project-members/<pk>/": needs(PROJECT_ADMIN),
    "POST environments/": needs(PROJECT_ADMIN, project="$project", name="another"),
    "PATCH environments/<pk>/": needs(PROJECT_ADMIN, test_command=":"),
    "PATCH environments/<pk>/ (secrets)": needs(ORG_ADMIN, test_secrets={"TOKEN": "key"}),
    "PATCH environments/<pk>/ (toolchain)": needs(OPERATOR, toolchain={"paths": ["$folder"]}),
    "PATCH environments/<pk>/ (addresses)": needs(OPERATOR, private_addresses=["127.0.0.1"]),
    "POST repositories/": needs(OPERATOR, project="$project", location="$second_location"),
    "PATCH repositories/<pk>/": needs(PROJECT_ADMIN),
    "POST trackers/": needs(PROJECT_ADMIN, project="$project", name="Another"),
    "PATCH trackers/<pk>/": needs(PROJECT_ADMIN, name="Renamed"),
    # Models, cards and rules.
    "GET providers/": needs(ANY_MEMBER),
    "GET profiles/*": needs(ANY_MEMBER),
    "POST profiles/": needs(ORG_ADMIN, name="another", **_PROFILE),
    "POST profiles/ (own URL)": needs(OPERATOR, name="own", base_url="$model_url", **_PROFILE),
    "PATCH profiles/<pk>/": needs(ORG_ADMIN, model="n"),
    "DELETE profiles/<pk>/": needs(ORG_ADMIN),
    "GET tiers/*": needs(ANY_MEMBER),
    "POST tiers/": needs(ORG_ADMIN, name="fast_and_cheap", profile="usual"),
    "PATCH tiers/<pk>/": needs(ORG_ADMIN, roles=["groomer"]),
    "POST tiers/preset/": needs(ORG_ADMIN, preset="openai"),
    "DELETE tiers/<pk>/": needs(ORG_ADMIN),
    "POST assignments/": needs(
        PROJECT_ADMIN, project="$project", work_type="research", arms=[{"profile": "usual"}]
    ),
    "POST assignments/ (the org's)": needs(ORG_ADMIN, work_type="qa", arms=[{"profile": "usual"}]),
    "PATCH assignments/<pk>/": needs(PROJECT_ADMIN, arms=[{"profile": "usual"}]),
    "DELETE assignments/<pk>/": needs(PROJECT_ADMIN),
    "POST caps/": needs(PROJECT_ADMIN, project="$project", period="day", limit_usd="900"),
    "POST caps/ (the org's)": needs(ORG_ADMIN, limit_usd="900"),
    "PATCH caps/<pk>/": needs(PROJECT_ADMIN, limit_usd="800"),
    "DELETE caps/<pk>/": needs(PROJECT_ADMIN),
    "GET routing/*": needs(ANY_MEMBER),
    "POST routing/configure/": needs(ORG_ADMIN, cost_weight=0.5),
    "POST routing/kill/": needs(ORG_ADMIN),
    "POST routing/restore/": needs(ORG_ADMIN),
    "POST routing/kill/ (every org)": needs(OPERATOR, everywhere=True),
    "POST routing/restore/ (every org)": needs(OPERATOR, everywhere=True),
    "GET pauses/*": needs(ANY_MEMBER),
    "DELETE pauses/<pk>/": needs(ORG_ADMIN),
    "GET cards/*": needs(ANY_MEMBER),
    "POST cards/": needs(ORG_ADMIN, name="another", work_type="qa", system_prompt="Review."),
    "GET policies/*": needs(ANY_MEMBER),
    "POST policies/": needs(ORG_ADMIN, text="// Nothing more."),
    "POST policies/ (a project's)": needs(PROJECT_ADMIN, project="$project", text=""),
    "POST policies/replay/": needs(ORG_ADMIN, text=""),
    "POST policies/replay/ (a project's)": needs(PROJECT_ADMIN, project="$project", text=""),
    "POST asks/<pk>/allow/": needs(MEMBER),
    "POST asks/<pk>/deny/": needs(MEMBER),
    "GET halts/*": needs(ANY_MEMBER),
    "POST halts/": needs(ORG_ADMIN),
    "POST halts/lift/": needs(ORG_ADMIN),
    "POST spawn-limits/": needs(ORG_ADMIN, children=50),
    "PATCH spawn-limits/<pk>/": needs(PROJECT_ADMIN, children=40),
    "DELETE spawn-limits/<pk>/": needs(PROJECT_ADMIN),
    "GET recording-policies/*": needs(ANY_MEMBER),
    "POST recording-policies/": needs(ORG_ADMIN, records="off").but(answered_as=400),  # It has one.
    "PATCH recording-policies/<pk>/": needs(ORG_ADMIN, retention_days=10),
    # Memory.
    "GET observations/search/": needs(VIEWER).but(query="project=$slug&q=cents"),
    "POST observations/": needs(MEMBER, project="$project", text="Prices are in cents."),
    "PATCH observations/<pk>/": needs(MEMBER, is_pinned=True),
    "DELETE observations/<pk>/": needs(MEMBER),
    "GET memory/holdout/": needs(VIEWER).but(query="project=$slug"),
    "POST memory-settings/": needs(PROJECT_ADMIN, project="$project").but(answered_as=400),
    "PATCH memory-settings/<pk>/": needs(PROJECT_ADMIN, budget_tokens=900),
    # Runs.
    "POST runs/": needs(MEMBER, title="Another", workflow=ASKS_A_PERSON, **_IN_THE_PROJECT),
    "POST runs/ (a new repository)": needs(
        OPERATOR,
        title="Another",
        workflow=ASKS_A_PERSON,
        repository="$third_location",
        test_command=":",
    ),
    "POST runs/<pk>/signals/": needs(MEMBER, type="news"),
    "POST runs/<pk>/pause/": needs(MEMBER),
    "POST runs/<pk>/resume/": needs(MEMBER),
    "POST runs/<pk>/approve/": needs(MEMBER),
    "POST runs/<pk>/reject/": needs(MEMBER, reason="No."),
    "POST runs/<pk>/cancel/": needs(MEMBER),
    "POST runs/<pk>/retry/": needs(MEMBER),
    "POST sessions/<pk>/steer/": needs(MEMBER, text="Stop.").at(pk="$live_session"),
    "POST consultations/<pk>/answer/": needs(MEMBER, answer="Cents."),
    "POST signals/": needs(MEMBER, type="news", **_IN_THE_PROJECT),
    # Workflows.
    "GET workflows/<pk>/revisions/<number>/": needs(VIEWER).at(number=1),
    "POST workflows/": needs(PROJECT_ADMIN, project="$slug", source=REVISED),
    "POST workflows/<pk>/run/": needs(MEMBER, trigger="by_hand"),
    "POST workflows/<pk>/rollback/": needs(PROJECT_ADMIN, to=1),
    "POST triggers/<pk>/secret/": needs(PROJECT_ADMIN),
    "POST triggers/<pk>/rotate/": needs(PROJECT_ADMIN),
    "POST firings/<pk>/retry/": needs(PROJECT_ADMIN),
    "POST deployments/<pk>/withdraw/": needs(PROJECT_ADMIN),
    "POST deployments/": needs(PROJECT_ADMIN, workflow="$workflow"),
    "POST folder/export/": needs(ANY_MEMBER),
    "POST folder/apply/": needs(
        PROJECT_ADMIN, files={"projects/$slug/workflows/short.yaml": REVISED}
    ).but(refused_as=400),
    # Outside services.
    "GET services/": needs(ANY_MEMBER),
    "GET connections/*": needs(ORG_ADMIN),
    "GET sources/*": needs(ORG_ADMIN),
    "GET bindings/*": needs(ORG_ADMIN),
    "GET identities/*": needs(ORG_ADMIN),
    "GET deliveries/*": needs(ORG_ADMIN),
    "POST connections/": needs(ORG_ADMIN, service="gitlab", url="$service_url"),
    "POST connections/ (own server)": needs(
        OPERATOR, service="gitlab", name="own", url="$service_url", credentials={"token": "$token"}
    ),
    "POST connections/<pk>/poll/": needs(ORG_ADMIN),
    "POST connections/<pk>/map/": needs(ORG_ADMIN, handle="bob"),
    "POST connections/<pk>/unmap/": needs(ORG_ADMIN, handle="bob"),
    "POST connections/<pk>/bind/": needs(
        ORG_ADMIN, place="$place", as_source=True, as_repository=False, **_IN_THE_PROJECT
    ),
    "POST connections/<pk>/unbind/": needs(ORG_ADMIN, place="$place", **_IN_THE_PROJECT),
    "POST deliveries/<pk>/replay/": needs(ORG_ADMIN),
    "PATCH sources/<pk>/": needs(ORG_ADMIN, label="another"),
    "PATCH bindings/<pk>/": needs(ORG_ADMIN, labels=["another"]),
    "DELETE bindings/<pk>/": needs(ORG_ADMIN),
    "DELETE identities/<pk>/": needs(ORG_ADMIN),
    "DELETE connections/<pk>/": needs(ORG_ADMIN),
}

_TICKET = {"title": "Another", "project": "$environment", "workflow": "ticket", "budget_usd": 1}
_PASSWORD = "correct horse battery"
PAGES = {
    "POST /org": needs(ANY_MEMBER, org="$org").but(refused_as=302),  # See test_routes.py.
    "GET /account/*": needs(ANY_MEMBER),
    "POST /account/password/": needs(ANY_MEMBER),
    "POST /account/code/": needs(ANY_MEMBER),
    "POST /account/mfa/add/": needs(ANY_MEMBER),
    "POST /account/mfa/remove/": needs(ANY_MEMBER).but(answered_as=404),  # They have none.
    "GET /account/mfa/remove/": needs(ANY_MEMBER).but(answered_as=404),
    "GET /account/mfa/codes/": needs(ANY_MEMBER).but(answered_as=404),
    "POST /account/mfa/codes/": needs(ANY_MEMBER).but(answered_as=405),
    "POST /account/mfa/codes/new/": needs(ANY_MEMBER),
    "GET /audit/*": needs(ORG_ADMIN),
    "GET /policy/": needs(ANY_MEMBER),
    "POST /policy/": needs(ORG_ADMIN, do="publish", replacing=1),
    "POST /policy/<project_id>/": needs(PROJECT_ADMIN, do="publish", replacing=0),
    "POST /policy/switch": needs(ORG_ADMIN, do="stop"),
    "POST /inbox/calls/<ask_id>/answer": needs(MEMBER, answer="allow"),
    "GET /runs/pods/<pod_id>/": needs(VIEWER).at(pod_id="$collaboration_session"),
    "POST /inbox/questions/<consultation_id>/answer": needs(MEMBER, answer="Cents."),
    "GET /memory/": needs(ANY_MEMBER),
    "POST /memory/<project_id>/": needs(MEMBER, text="Dates are in UTC.", kind="convention"),
    "POST /memory/observations/<observation_id>/": needs(MEMBER, text="Cents.", kind="decision"),
    "GET /devices/": needs(ANY_MEMBER),
    "POST /devices/": needs(ANY_MEMBER),
    "POST /devices/subscribe": needs(ANY_MEMBER),
    "POST /devices/unsubscribe": needs(ANY_MEMBER),
    "POST /runs/new/": needs(MEMBER, **_TICKET).but(refused_as=400),
    "POST /runs/<run_id>/decide": needs(MEMBER, decision="pause"),
    "GET /workflows/new/": needs(PROJECT_ADMIN).but(query="project=$project"),
    "POST /workflows/draw": needs(ANY_MEMBER, text=REVISED).but(as_json=True),
    "POST /workflows/save/<project_id>": needs(
        PROJECT_ADMIN, text=REVISED, name="short", based_on=2
    ).but(as_json=True),
    "POST /workflows/<workflow_id>/run/": needs(MEMBER, title="Another", budget_usd=1),
    "POST /workflows/<workflow_id>/roll-back": needs(PROJECT_ADMIN, revision=1),
    "POST /workflows/<workflow_id>/deployments/": needs(PROJECT_ADMIN, environment="$environment"),
    "GET /admin/<app_label>/": needs(ORG_ADMIN).at(app_label="projects"),
    "GET /admin/<url>": needs(ORG_ADMIN).at(url="projects/project"),
    "GET /admin/r/<content_type_id>/<object_id>/": needs(ORG_ADMIN).at(object_id="$run"),
    "GET /admin/search/": needs(ORG_ADMIN).but(query="extended=1&s=e"),
    "GET /admin/autocomplete/": needs(ORG_ADMIN).but(
        query="app_label=projects&model_name=environment&field_name=project"
    ),
    "GET /admin/autocomplete/ (users)": needs(OPERATOR).but(
        query="app_label=orgs&model_name=member&field_name=user"
    ),
    "POST /admin/password_change/": needs(ORG_ADMIN),
    "GET /admin/orgs/user/<id>/password/": needs(OPERATOR).at(id="$user"),
    "POST /admin/orgs/user/<id>/password/": needs(
        OPERATOR, password1=_PASSWORD, password2=_PASSWORD, usable_password="true"
    ).at(id="$user"),
    "POST /admin/connect/": needs(ORG_ADMIN),
    "POST /admin/connect/<connection_id>/": needs(ORG_ADMIN),
}


def _rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


_LETTER = {"messageId": "a2a", "role": "ROLE_USER", "parts": [{"text": "Hello."}]}
_SEND = _rpc("SendMessage", message=_LETTER, configuration={"returnImmediately": True})
_DISPATCH = _rpc(
    **_SEND["params"] | {"message": _LETTER | {"messageId": "b"}}, method="SendMessage"
)
_READ = {"action": "file.read", "target": "README.md"}
PROGRAMS = {
    "POST /hooks/<connection_id>/": needs(SIGNER, object_kind="push").but(
        notes_in="integrations_connection"
    ),
    "POST /hooks/triggers/<trigger_id>/": needs(SIGNER).at(trigger_id="$deployed_trigger"),
    "POST /mcp": needs(SPAWN_KEY, **_rpc("tools/list")),
    "POST /coordinator/v1/mail": needs(SPAWN_KEY),
    "POST /coordinator/v1/bundle": needs(SPAWN_KEY, agent="$worker"),
    "POST /agent/v1/mcp": needs(AGENT, **_rpc("tools/list")),
    "POST /agent/v1/rulings": needs(AGENT, **_READ),
    "POST /agent/v1/screenings": needs(AGENT, tool="read", paths=["README.md"]),
    "POST /agent/v1/permits": needs(
        AGENT, path="new.txt", before="", after="0" * 64, entities=None, created=[], diff=""
    ),
    "POST /agent/v1/phases": needs(AGENT, to="plan"),
    "POST /agent/v1/model/chat/completions": needs(AGENT, model="test-model"),
    "GET /agent/v1/": needs(NO_ONE),
    "GET /metrics": needs(NO_ONE),  # No credential of an org's opens it.
    **{
        line.replace(" /", f" {door}/", 1): rule
        for door, least in (("", SPAWN_KEY), ("/agent/v1", AGENT))
        for line, rule in {
            "GET /a2a/.well-known/agent-card.json": needs(ANYONE),
            "GET /a2a/cards/<card>/.well-known/agent-card.json": needs(least).at(card="planner"),
            "GET /a2a/agents/<handle>/.well-known/agent-card.json": needs(least).at(
                handle="$child"
            ),
            "POST /a2a": needs(least, **_rpc("ListTasks")),
            "POST /a2a (a task)": needs(
                least, **_rpc("GetTask", id="$child_id" if door else "$worker_id")
            ),
            "POST /a2a/cards/<card>": needs(least, **_DISPATCH).at(card="planner"),
            "POST /a2a/agents/<handle>": needs(least, **_SEND).at(handle="$child"),
        }.items()
    },
    "POST /runner/v1/sync": needs(RUNNER, activity=[]),
    "POST /runner/v1/receipts": needs(RUNNER, messages=[]),
    "POST /runner/v1/rulings": needs(RUNNER, **_READ),
    "POST /runner/v1/tree": needs(RUNNER),
    "POST /runner/v1/sightings": needs(RUNNER, path="other.txt", digest="0"),
    "POST /runner/v1/frames": needs(RUNNER, number=0, frames=[]),
    "POST /runner/v1/pen": needs(RUNNER, after="no cursor").but(answered_as=400),  # Or it waits.
    "POST /runner/v1/recording": needs(RUNNER, number=1, moments=[]).but(answered_as=400),
    "GET /runner/v1/bundle": needs(RUNNER).but(answered_as=400),
    "PUT /runner/v1/bundle": needs(RUNNER).but(answered_as=400),  # It is no git bundle.
    "GET /runner/v1/objects": needs(RUNNER).but(answered_as=400),
    "POST /runner/v1/objects": needs(RUNNER, commits=["0" * 40], known=[]).but(answered_as=400),
    # These take tokens of their own, with which tests/pools calls them.
    "GET /runner/v1/salvage": needs(NO_ONE),
    "PUT /runner/v1/salvage": needs(NO_ONE),
    "POST /daemon/v1/enrol": needs(NO_ONE),
    "POST /daemon/v1/poll": needs(NO_ONE),
    "POST /runner/v1/closing": needs(RUNNER),
    "POST /runner/v1/report": needs(RUNNER, ending="stopped"),
}

# Each is tried at both doors. An agent may use it only if its card lists it.
TOOLS = {
    "a2a_list_agents": {},
    "a2a_inbox": {},
    "a2a_send_message": {"to": "$child", "text": "Hello."},
    "a2a_complete_task": {"task_id": "$asked_of_worker", "result": "Done."},
    "dispatch_child": {"goal": "Help.", "card": "able", "hand_to": "$child"},
    "watch_session": {"session_id": "$child"},
    "replay_session": {"session_id": "$child"},
    "get_session_receipt": {"session_id": "$child"},
    "steer_child": {"session_id": "$child", "text": "Hurry."},
    "declare_intent": {"purpose": "Add it.", "creates": ["new.py"]},
    "check_entity_conflicts": {"targets": ["."]},
    "get_my_claims": {},
    "renew_claims": {},
    "wait_for_creation": {"target": "new.py", "wait_seconds": 0},
    "complete_intent": {},
    "forum_post": {"kind": "observation", "text": "Hello."},
    "forum_read": {},
    "forum_vote": {"proposal": "$proposal", "in_favour": True},
    "get_world_state": {},
    "recall_precedents": {"targets": ["."]},
    "recall_memory": {"query": "cents"},
    "remember": {"kind": "decision", "text": "Prices are in cents."},
    "spawn_subtask": {"goal": "Help.", "card": "able", "harness": "native", "model": "usual"},
    "request_work_mode": {"mode": "collaborative"},
    "review_edit": {},
    "submit_plan": plan("new.py"),
    "ask_oracle": {"question": "Floats or cents?", "wait_seconds": 0},
    "cancel_session": {"session_id": "$child"},
    "finish": {"verdict": "failed"},
}

# Who may connect, and who may send each kind of message. The rest need the pen, which is taken.
SOCKETS = {"/sessions/<session_id>/terminal": VIEWER}
SOCKET_MESSAGES = {
    "drawn": needs(VIEWER, number=0),
    "release": needs(VIEWER),
    "take": needs(MEMBER),
    "keys": needs(MEMBER, text="exit\n"),
    "size": needs(MEMBER, columns=80, rows=24),
    "tui": needs(MEMBER),
    "finish": needs(MEMBER),
    "say": needs(MEMBER, text="Stop."),
}

# An admin with no line is a record: ORG_ADMIN may view it, and NO_ONE may do more. Any other word
# than view, add, change and delete is one of its actions.
_EDITED = {"add": ORG_ADMIN, "change": ORG_ADMIN}
_MANAGED = _EDITED | {"delete": ORG_ADMIN}
ADMINS = {
    "core.OutboxEvent": {"view": OPERATOR},
    "pools.WorkArea": {"view": OPERATOR},
    "orgs.User": {"view": OPERATOR, "add": OPERATOR, "change": OPERATOR, "reset_mfa": OPERATOR},
    "orgs.SignInRules": {"change": ORG_OWNER},
    "orgs.LinkedIdentity": {"delete": ORG_OWNER},
    "orgs.IdentityProvider": {"add": ORG_OWNER, "change": ORG_OWNER, "delete": ORG_OWNER},
    "audit.SigningKey": {"rotate": ORG_ADMIN},
    "witnesses.CheckpointStore": _MANAGED | {"send": ORG_ADMIN},
    "orgs.Org": {"add": OPERATOR, "change": OPERATOR},
    "orgs.Member": {"add": OPERATOR, "change": ORG_ADMIN},
    "orgs.Invitation": {"add": ORG_ADMIN, "revoke": ORG_ADMIN},
    "orgs.ApiKey": {"add": ORG_ADMIN, "revoke": ORG_ADMIN},
    "orgs.Secret": _MANAGED,
    "projects.Project": _EDITED,
    "projects.ProjectMember": _MANAGED,
    "projects.Environment": _EDITED,
    "tickets.Tracker": _EDITED,
    "repos.Repository": {"add": OPERATOR, "change": ORG_ADMIN},
    "pools.Pool": _MANAGED,
    "pools.Machine": {"drain": ORG_ADMIN, "resume": ORG_ADMIN, "revoke": ORG_ADMIN},
    "profiles.Provider": {"add": OPERATOR, "change": OPERATOR, "delete": OPERATOR},
    "profiles.Profile": _MANAGED,
    "profiles.Tier": _MANAGED,
    "profiles.Assignment": _MANAGED,
    "profiles.Cap": _MANAGED,
    "profiles.Pause": {"delete": ORG_ADMIN},
    "policy.PolicyRevision": {"add": ORG_ADMIN},
    "agents.AgentCard": {"add": ORG_ADMIN},
    "memory.MemorySettings": _EDITED,
    "swarm.SpawnLimit": _MANAGED,
    "swarm.SpawnKey": {"revoke": ORG_ADMIN},
    "terminal.RecordingPolicy": _EDITED,
    "routing.RoutingPolicy": _EDITED,
    "integrations.Delivery": {"replay": ORG_ADMIN},
    "integrations.Source": {"change": ORG_ADMIN},
    "integrations.Binding": {"change": ORG_ADMIN, "delete": ORG_ADMIN},
    "integrations.Identity": {"delete": ORG_ADMIN},
    "integrations.Connection": {"add": ORG_ADMIN, "delete": ORG_ADMIN},
}

# Every other table must be under row-level security.
OF_NO_TENANT = {
    "orgs_user": "One person may belong to several orgs.",
    "orgs_user_groups": "Django's permissions, which nothing here grants.",
    "orgs_user_user_permissions": "Django's permissions, which nothing here grants.",
    "mfa_authenticator": "A person's second factor, which is asked for before any org is known.",
    "account_emailaddress": "allauth's, for a person's own addresses.",
    "account_emailconfirmation": "allauth's, for a person's own addresses.",
    "socialaccount_socialaccount": "allauth's. An org's links are in orgs_linkedidentity.",
    "socialaccount_socialapp": "allauth's. An org's provider is in orgs_identityprovider.",
    "socialaccount_socialtoken": "allauth's. No provider's token is kept.",
    "auth_group": "Django's permissions, which nothing here grants.",
    "auth_group_permissions": "Django's permissions, which nothing here grants.",
    "auth_permission": "Django's permissions, which nothing here grants.",
    "django_session": "A browser's sign-in, which is read before any org is known.",
    "django_admin_log": "It stays empty: the chain is the admin's history.",
    "django_content_type": "The names of the models.",
    "django_migrations": "The names of the migrations.",
}
