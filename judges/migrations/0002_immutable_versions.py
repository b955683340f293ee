from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("judges", "0001_initial")]

    operations = [
        migrations.RunSQL(
            """
            CREATE FUNCTION refuse_version_change() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                RAISE integrity_constraint_violation USING MESSAGE = 'A rubric version cannot be changed.';
            END $$;
            CREATE TRIGGER versions_are_immutable BEFORE UPDATE ON judges_rubricversion
            FOR EACH ROW WHEN (OLD IS DISTINCT FROM NEW) EXECUTE FUNCTION refuse_version_change();
            """,
            "DROP FUNCTION refuse_version_change CASCADE",
        )
    ]
