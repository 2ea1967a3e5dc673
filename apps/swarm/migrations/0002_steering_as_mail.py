"""Each stage that is at work, or was ever steered, gets its agent. Steering becomes its mail."""

from django.db import migrations

AGENTS = """
INSERT INTO swarm_agent (
    id, created_at, org_id, project_id, budget_id, session_id, handle, messages_received,
    grants, arms, test_command, ancestors, branch, must_pass_tests,
    cancelled_because, outcome, reason, commit, tests, ended_at
)
SELECT DISTINCT ON (step.id)
    step.id, step.created_at, step.org_id, session.project_id, session.budget_id, session.id,
    lower(step.node) || '-' || step.number || '.' || left(step.run_id::text, 8), steered.times,
    '[]', '[]', '', '{}', '', false,
    '', step.outcome, step.reason, '', '', step.ended_at
FROM workflows_step step
JOIN agent_sessions_session session ON session.origin = step.id AND session.harness <> ''
LEFT JOIN (
    SELECT origin, count(*) AS times FROM agent_sessions_steering steering
    JOIN agent_sessions_session ON agent_sessions_session.id = steering.session_id GROUP BY origin
) counted ON counted.origin = step.id
CROSS JOIN LATERAL (SELECT coalesce(counted.times, 0) AS times) steered
WHERE step.ended_at IS NULL OR session.ended_at IS NULL OR steered.times > 0
ORDER BY step.id, session.created_at DESC
"""
MAIL = """
INSERT INTO swarm_message (
    id, created_at, org_id, recipient_id, number, person_id, key, kind, text,
    facts, exchanges, in_prompt, announced
)
SELECT
    steering.id, steering.created_at, steering.org_id, session.origin,
    row_number() OVER (PARTITION BY session.origin ORDER BY steering.created_at),
    steering.sent_by_id, steering.id::text, 'steering', steering.text,
    '{}', 0, false, true
FROM agent_sessions_steering steering
JOIN agent_sessions_session session ON session.id = steering.session_id
"""


class Migration(migrations.Migration):
    dependencies = [("swarm", "0001_initial"), ("workflows", "0004_integrations")]

    operations = [migrations.RunSQL([AGENTS, MAIL])]
