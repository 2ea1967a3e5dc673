from django.db import migrations

# What the engine used to work out from a run's status and history, it now keeps in columns.
FILL_IN = """
UPDATE workflows_step step SET came_from = nullif(number - 1, 0),
    sleeps_until = CASE WHEN run.status <> 'running' THEN '9000-01-01Z'::timestamptz END
FROM workflows_run run WHERE run.id = step.run_id AND step.ended_at IS NULL;

UPDATE workflows_gate gate SET question = run.reason
FROM workflows_step step JOIN workflows_run run ON run.id = step.run_id
WHERE step.id = gate.step_id AND gate.decided_at IS NULL;

UPDATE workflows_run run SET counted_from = (
    SELECT coalesce(max(number) + 1, 0) FROM workflows_step
    WHERE run_id = run.id AND kind = 'escalation' AND ended_at IS NOT NULL
        AND output->'resumed' IS DISTINCT FROM 'true'
) WHERE ended_at IS NULL;
"""


class Migration(migrations.Migration):
    dependencies = [("workflows", "0006_whole_grammar")]

    operations = [migrations.RunSQL(FILL_IN, migrations.RunSQL.noop)]
