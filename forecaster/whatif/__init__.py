"""Verdicts on changes to a network."""
