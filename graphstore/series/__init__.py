"""Measurements on their way through three tables: `inbox`, then `bins`, then `days`."""
