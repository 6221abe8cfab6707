from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLES = ("billing_closing", "billing_issuedstatement", "billing_waiver", "billing_adjustment", "plans_price")
MESSAGE = "this row is part of the books, and never changes"


def forbid_changes(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    """SQLite drops a table's triggers when a migration rebuilds it, so such a migration must make them again."""
    refusal = f"BEGIN SELECT RAISE(ABORT, '{MESSAGE}'); END"
    if editor.connection.vendor == "postgresql":
        body = f"BEGIN RAISE '{MESSAGE}' USING ERRCODE = 'integrity_constraint_violation'; END"
        editor.execute(f"CREATE FUNCTION append_only() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        refusal = "FOR EACH ROW EXECUTE FUNCTION append_only()"
    for table in TABLES:
        for verb in ("UPDATE", "DELETE"):
            editor.execute(f"CREATE TRIGGER {table}_no_{verb.lower()} BEFORE {verb} ON {table} {refusal}")


class Migration(migrations.Migration):
    dependencies = [("billing", "0001_initial"), ("plans", "0001_initial")]

    operations = [migrations.RunPython(forbid_changes)]
