"""Each stage that an agent has worked on gets its mailbox, and its steering becomes its mail."""

from django.db import migrations

# A name loses any number of its own, so that no second visit to `a` takes the handle of `a-2`.
AGENTS = """
WITH stage AS (
    SELECT DISTINCT ON (step.id)
        step.*, session.id AS session_id, run.project_id, run.budget_id, run.arms, run.test_command,
        regexp_replace(lower(step.node), '(-[0-9]+)+$', '') AS name, left(run.id::text, 8) AS tag
    FROM workflows_step step
    JOIN workflows_run run ON run.id = step.run_id
    JOIN agent_sessions_session session ON session.origin = step.id AND session.harness <> ''
    ORDER BY step.id, session.created_at DESC
), steered AS (
    SELECT origin, count(*) AS times FROM agent_sessions_steering steering
    JOIN agent_sessions_session session ON session.id = steering.session_id GROUP BY origin
)
INSERT INTO swarm_agent (
    id, created_at, org_id, project_id, budget_id, session_id, handle, messages_received,
    grants, arms, test_command, ancestors, branch, must_pass_tests,
    cancelled_because, outcome, reason, commit, tests, ended_at
)
SELECT
    id, created_at, org_id, project_id, budget_id, session_id,
    name || coalesce('-' || nullif(row_number() OVER namesakes, 1), '') || '.' || tag,
    coalesce(times, 0),
    '[]', arms, test_command, '{}', '', false,
    '', outcome, reason, '', '', ended_at
FROM stage LEFT JOIN steered ON steered.origin = stage.id
WINDOW namesakes AS (PARTITION BY project_id, tag, name ORDER BY created_at, number)
"""
# A runner wrote one line of activity for each message that it was handed, in their order.
MAIL = """
WITH sent AS (
    SELECT *, row_number() OVER (PARTITION BY session_id ORDER BY created_at, id) AS place
    FROM agent_sessions_steering
), heard AS (
    SELECT session_id, created_at, row_number() OVER (PARTITION BY session_id ORDER BY number) place
    FROM agent_sessions_activity WHERE kind = 'steering'
)
INSERT INTO swarm_message (
    id, created_at, org_id, recipient_id, number, person_id, key, kind, text,
    facts, exchanges, in_prompt, announced, nudged_at
)
SELECT
    sent.id, sent.created_at, sent.org_id, session.origin,
    row_number() OVER (PARTITION BY session.origin ORDER BY sent.created_at, sent.id),
    sent.sent_by_id, sent.id::text, 'steering', sent.text,
    '{}', 0, false, true, heard.created_at
FROM sent
JOIN agent_sessions_session session ON session.id = sent.session_id
LEFT JOIN heard ON heard.session_id = sent.session_id AND heard.place = sent.place
"""


class Migration(migrations.Migration):
    dependencies = [("swarm", "0001_initial"), ("workflows", "0004_integrations")]

    operations = [migrations.RunSQL([AGENTS, MAIL])]
