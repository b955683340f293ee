from django.db import migrations

INDEX = "traffic_item_external_id_fb9f1988_like"


class Migration(migrations.Migration):
    """Django adds this index for LIKE, which under the C collation the unique index serves already."""

    dependencies = [("traffic", "0002_refusals_and_trace_steps")]

    operations = [
        migrations.RunSQL(
            f"DROP INDEX IF EXISTS {INDEX}",
            reverse_sql=f"CREATE INDEX {INDEX} ON traffic_item (external_id text_pattern_ops)",
        )
    ]
