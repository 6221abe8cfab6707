from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("billing", "0005_billing_accounts"),
    ]

    operations = [
        migrations.AddField(
            model_name="closing",
            name="settled",
            field=models.JSONField(null=True),
        ),
    ]
