"""All SQL: the schema, temporal topology, series, models, runs and the outbox."""
