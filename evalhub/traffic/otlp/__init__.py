"""OpenTelemetry as traffic: `wire` decodes, `conventions` interprets, `batches` sorts, and `traces` stores."""
