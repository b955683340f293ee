"""OpenTelemetry traces as traffic: `wire` decodes, `conventions` interprets, and `traces` stores and joins."""
