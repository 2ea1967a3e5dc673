import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.core.isolation
import apps.core.tenancy
import apps.swarm.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agent_sessions", "0007_swarm"),
        ("orgs", "0001_initial"),
        ("pools", "0001_initial"),
        ("profiles", "0005_context_tokens"),
        ("projects", "0004_integrations"),
    ]

    operations = [
        migrations.CreateModel(
            name="SpawnKey",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "depth",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Generations of children. Zero allows none.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(8)],
                    ),
                ),
                (
                    "children",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="An agent's own children.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(100)],
                    ),
                ),
                (
                    "subtree",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="All the agents beneath one.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(500)],
                    ),
                ),
                (
                    "seconds",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="How long a child may work.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(86400)],
                    ),
                ),
                (
                    "tools",
                    models.JSONField(
                        blank=True,
                        help_text="A list of tools. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "repositories",
                    models.JSONField(
                        blank=True,
                        help_text="A list of repositories' locations. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "hosts",
                    models.JSONField(
                        blank=True,
                        help_text="A list of host:port. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "pools",
                    models.JSONField(
                        blank=True,
                        help_text="A list of pools' names. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "models",
                    models.JSONField(
                        blank=True,
                        help_text="A list of profiles' names. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("token_hash", models.CharField(editable=False, max_length=64, unique=True)),
                ("ends_with", models.CharField(editable=False, max_length=4)),
                ("expires_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "budget",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="spawn_key",
                        to="profiles.budget",
                    ),
                ),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="projects.environment",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgs.member",
                    ),
                ),
                (
                    "org",
                    models.ForeignKey(
                        default=apps.core.tenancy.current_org_id,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgs.org",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="pools.pool",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "handle",
                    models.CharField(
                        help_text="Its name, a dot, and its swarm's tag.", max_length=100
                    ),
                ),
                ("messages_received", models.PositiveIntegerField(default=0)),
                ("grants", models.JSONField(blank=True, default=list)),
                ("arms", models.JSONField(blank=True, default=list, help_text="Those of its run.")),
                ("test_command", models.TextField(blank=True)),
                (
                    "ancestors",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), blank=True, default=list, size=None
                    ),
                ),
                ("branch", models.CharField(blank=True, max_length=100)),
                ("must_pass_tests", models.BooleanField(default=False)),
                ("cancelled_because", models.TextField(blank=True)),
                ("outcome", models.CharField(blank=True, max_length=20)),
                ("reason", models.TextField(blank=True)),
                ("commit", models.CharField(blank=True, max_length=64)),
                (
                    "tests",
                    models.CharField(
                        blank=True, help_text="How its commit's tests ended.", max_length=20
                    ),
                ),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "budget",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="agents",
                        to="profiles.budget",
                    ),
                ),
                (
                    "hands_to",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="swarm.agent",
                    ),
                ),
                (
                    "org",
                    models.ForeignKey(
                        default=apps.core.tenancy.current_org_id,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgs.org",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="swarm.agent",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="projects.project",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        blank=True,
                        help_text="Its latest.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agent_sessions.session",
                    ),
                ),
                (
                    "key",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="swarm.spawnkey",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SpawnLimit",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "depth",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Generations of children. Zero allows none.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(8)],
                    ),
                ),
                (
                    "children",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="An agent's own children.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(100)],
                    ),
                ),
                (
                    "subtree",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="All the agents beneath one.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(500)],
                    ),
                ),
                (
                    "seconds",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="How long a child may work.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(86400)],
                    ),
                ),
                (
                    "tools",
                    models.JSONField(
                        blank=True,
                        help_text="A list of tools. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "repositories",
                    models.JSONField(
                        blank=True,
                        help_text="A list of repositories' locations. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "hosts",
                    models.JSONField(
                        blank=True,
                        help_text="A list of host:port. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "pools",
                    models.JSONField(
                        blank=True,
                        help_text="A list of pools' names. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "models",
                    models.JSONField(
                        blank=True,
                        help_text="A list of profiles' names. Null allows any, and [] none.",
                        null=True,
                        validators=[apps.swarm.models.validate_names],
                    ),
                ),
                (
                    "org",
                    models.ForeignKey(
                        default=apps.core.tenancy.current_org_id,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgs.org",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty for the whole org.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("context_id", models.CharField(max_length=200)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("working", "Working"),
                            ("input_required", "Input Required"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("canceled", "Canceled"),
                            ("rejected", "Rejected"),
                        ],
                        default="submitted",
                        max_length=20,
                    ),
                ),
                (
                    "result",
                    models.TextField(blank=True, help_text="The doer's answer, or its question."),
                ),
                (
                    "facts",
                    models.JSONField(
                        blank=True, default=dict, help_text="Measured by the platform."
                    ),
                ),
                (
                    "result_id",
                    models.UUIDField(
                        default=uuid.uuid4, help_text="For the message that ends the task."
                    ),
                ),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "asker",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks_asked",
                        to="swarm.agent",
                    ),
                ),
                (
                    "doer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks_given",
                        to="swarm.agent",
                    ),
                ),
                (
                    "org",
                    models.ForeignKey(
                        default=apps.core.tenancy.current_org_id,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgs.org",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "number",
                    models.PositiveIntegerField(help_text="Its place in the recipient's mailbox."),
                ),
                ("key", models.CharField(help_text="The sender's own id for it.", max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("goal", "Goal"),
                            ("handoff", "Handoff"),
                            ("message", "Message"),
                            ("steering", "Steering"),
                            ("result", "Result"),
                        ],
                        max_length=10,
                    ),
                ),
                ("text", models.TextField(blank=True)),
                (
                    "facts",
                    models.JSONField(
                        blank=True, default=dict, help_text="Measured by the platform."
                    ),
                ),
                (
                    "exchanges",
                    models.PositiveIntegerField(
                        default=0, help_text="Turns that the two have taken."
                    ),
                ),
                (
                    "in_prompt",
                    models.BooleanField(
                        default=False, help_text="Its recipient was started with it."
                    ),
                ),
                (
                    "announced",
                    models.BooleanField(default=False, help_text="It has cut a wait short."),
                ),
                (
                    "pulled_at",
                    models.DateTimeField(
                        blank=True, help_text="A tool last returned it.", null=True
                    ),
                ),
                ("nudged_at", models.DateTimeField(blank=True, null=True)),
                ("live_at", models.DateTimeField(blank=True, null=True)),
                (
                    "org",
                    models.ForeignKey(
                        default=apps.core.tenancy.current_org_id,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgs.org",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgs.member",
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="mail",
                        to="swarm.agent",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sent",
                        to="swarm.agent",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="messages",
                        to="swarm.task",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="spawnkey",
            constraint=apps.core.isolation.RowLevelSecurity(
                column="org_id", name="swarm_spawnkey_isolated"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="spawnkey",
            trigger=pgtrigger.compiler.Trigger(
                name="same_org",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NEW.member_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM orgs_member WHERE id = NEW.member_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'member is not in this org'; END IF; IF NEW.environment_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM projects_environment WHERE id = NEW.environment_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'environment is not in this org'; END IF; IF NEW.pool_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM pools_pool WHERE id = NEW.pool_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'pool is not in this org'; END IF; IF NEW.budget_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM profiles_budget WHERE id = NEW.budget_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'budget is not in this org'; END IF; RETURN NEW;",
                    hash="44126e89c4a3fc3e89b68f63c4c555dd6c2740bf",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_same_org_06f32",
                    table="swarm_spawnkey",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="agent",
            index=models.Index(
                condition=models.Q(("ended_at", None)), fields=["project"], name="live_agents"
            ),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(fields=("project", "handle"), name="one_per_handle"),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=apps.core.isolation.RowLevelSecurity(
                column="org_id", name="swarm_agent_isolated"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="agent",
            trigger=pgtrigger.compiler.Trigger(
                name="same_org",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NEW.project_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM projects_project WHERE id = NEW.project_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'project is not in this org'; END IF; IF NEW.budget_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM profiles_budget WHERE id = NEW.budget_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'budget is not in this org'; END IF; IF NEW.key_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_spawnkey WHERE id = NEW.key_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'key is not in this org'; END IF; IF NEW.session_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM agent_sessions_session WHERE id = NEW.session_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'session is not in this org'; END IF; IF NEW.parent_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_agent WHERE id = NEW.parent_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'parent is not in this org'; END IF; IF NEW.hands_to_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_agent WHERE id = NEW.hands_to_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'hands_to is not in this org'; END IF; RETURN NEW;",
                    hash="71fa33e462b59bb3519dd10a525dfdec4d1b8c96",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_same_org_627f7",
                    table="swarm_agent",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="spawnlimit",
            constraint=models.UniqueConstraint(
                fields=("org", "project"), name="one_spawn_limit", nulls_distinct=False
            ),
        ),
        migrations.AddConstraint(
            model_name="spawnlimit",
            constraint=apps.core.isolation.RowLevelSecurity(
                column="org_id", name="swarm_spawnlimit_isolated"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="spawnlimit",
            trigger=pgtrigger.compiler.Trigger(
                name="same_org",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NEW.project_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM projects_project WHERE id = NEW.project_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'project is not in this org'; END IF; RETURN NEW;",
                    hash="82f923fec9680623c2f19a2f47ec094b81655951",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_same_org_ea4fd",
                    table="swarm_spawnlimit",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=apps.core.isolation.RowLevelSecurity(
                column="org_id", name="swarm_task_isolated"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="task",
            trigger=pgtrigger.compiler.Trigger(
                name="same_org",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NEW.asker_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_agent WHERE id = NEW.asker_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'asker is not in this org'; END IF; IF NEW.doer_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_agent WHERE id = NEW.doer_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'doer is not in this org'; END IF; RETURN NEW;",
                    hash="aa7ac73eb3371b98c756979dba65c2b5631e852b",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_same_org_53cfc",
                    table="swarm_task",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("live_at", None)),
                fields=["recipient", "number"],
                name="unread_mail",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                fields=["sender", "recipient", "created_at"], name="mail_between_two"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("recipient", "number"), name="one_message_per_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("sender", "key"), name="one_message_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.CheckConstraint(
                condition=models.Q(("sender", None), ("person", None), _connector="XOR"),
                name="one_author",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=apps.core.isolation.RowLevelSecurity(
                column="org_id", name="swarm_message_isolated"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="message",
            trigger=pgtrigger.compiler.Trigger(
                name="same_org",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="IF NEW.recipient_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_agent WHERE id = NEW.recipient_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'recipient is not in this org'; END IF; IF NEW.sender_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_agent WHERE id = NEW.sender_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'sender is not in this org'; END IF; IF NEW.person_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM orgs_member WHERE id = NEW.person_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'person is not in this org'; END IF; IF NEW.task_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM swarm_task WHERE id = NEW.task_id AND (org_id = NEW.org_id OR org_id IS NULL)) THEN RAISE foreign_key_violation USING MESSAGE = 'task is not in this org'; END IF; RETURN NEW;",
                    hash="33f0a926d64923a05e1cfb9054b272409886e298",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_same_org_94583",
                    table="swarm_message",
                    when="BEFORE",
                ),
            ),
        ),
    ]
