from django.db import migrations

# Only a run knows the project of a call, so this cannot be a migration of `profiles`.
ADD_UP_EARLIER_CALLS = """
INSERT INTO profiles_dailyspend
    (id, created_at, org_id, project_id, day, spent_usd, tokens, unpriced_tokens)
SELECT
    gen_random_uuid(), now(), run.org_id, run.project_id,
    (call.created_at AT TIME ZONE 'UTC')::date AS day,
    coalesce(sum(cost_usd), 0),
    sum(input_tokens + output_tokens),
    coalesce(sum(input_tokens + output_tokens) FILTER (WHERE cost_usd IS NULL), 0)
FROM profiles_modelcall call JOIN workflows_run run USING (budget_id)
GROUP BY run.org_id, run.project_id, day
ON CONFLICT DO NOTHING
"""


class Migration(migrations.Migration):
    dependencies = [
        ("profiles", "0003_catalog_caps_and_pauses"),
        ("workflows", "0002_provisions"),
    ]

    operations = [migrations.RunSQL(ADD_UP_EARLIER_CALLS, migrations.RunSQL.noop)]
