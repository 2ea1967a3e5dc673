from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agent_sessions", "0007_swarm"), ("swarm", "0002_steering_as_mail")]

    operations = [migrations.DeleteModel(name="Steering")]
