"""The `api` role: the JSON API and the console."""
