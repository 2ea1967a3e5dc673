import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agent_sessions", "0006_steering"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="session",
            name="same_org",
        ),
        migrations.AddField(
            model_name="session",
            name="depth",
            field=models.PositiveSmallIntegerField(
                default=0, help_text="Zero unless it is a child's."
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="granted_tools",
            field=models.JSONField(blank=True, help_text="In place of its card's.", null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="parent",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agent_sessions.session",
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="waits_until",
            field=models.DateTimeField(blank=True, help_text="Set in a long poll.", null=True),
        ),
        migrations.AlterField(
            model_name="session",
            name="origin",
            field=models.UUIDField(
                db_index=True, help_text="The step or the child that it works as."
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="session",
            trigger=pgtrigger.compiler.Trigger(
                name="same_org",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NEW.project_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM projects_project WHERE id = NEW.project_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'project is not in this org'; END IF; IF NEW.parent_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM agent_sessions_session WHERE id = NEW.parent_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'parent is not in this org'; END IF; IF NEW.repository_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM repos_repository WHERE id = NEW.repository_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'repository is not in this org'; END IF; IF NEW.pool_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM pools_pool WHERE id = NEW.pool_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'pool is not in this org'; END IF; IF NEW.budget_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM profiles_budget WHERE id = NEW.budget_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'budget is not in this org'; END IF; IF NEW.card_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM agents_agentcard WHERE id = NEW.card_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'card is not in this org'; END IF; IF NEW.routing_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM routing_decision WHERE id = NEW.routing_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'routing is not in this org'; END IF; IF NEW.work_area_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM pools_workarea WHERE id = NEW.work_area_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'work_area is not in this org'; END IF; RETURN NEW;",
                    hash="473d292b18ded127c53911b9f7ffe06c9a1ffa27",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_same_org_ffb3d",
                    table="agent_sessions_session",
                    when="BEFORE",
                ),
            ),
        ),
    ]
