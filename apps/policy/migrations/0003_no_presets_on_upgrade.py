from django.db import migrations

# An org with no revision has the safe default, which could deny what its agents run today.
KEEP_AS_THEY_ARE = """
INSERT INTO policy_policyrevision (id, created_at, org_id, number, text, presets)
SELECT gen_random_uuid(), now(), org.id, 1, '', '[]' FROM orgs_org org
WHERE NOT EXISTS (SELECT FROM policy_policyrevision WHERE org_id = org.id AND project_id IS NULL)
"""


class Migration(migrations.Migration):
    dependencies = [("policy", "0002_people_and_projects")]

    operations = [migrations.RunSQL(KEEP_AS_THEY_ARE, migrations.RunSQL.noop)]
