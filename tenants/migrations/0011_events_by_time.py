from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0010_asleep"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="planevent",
            index=models.Index(fields=["occurred_at"], name="events_by_time"),
        ),
    ]
