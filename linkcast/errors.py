"""Mistakes that the user can mend."""


class UsageError(ValueError):
    """Shown as one message, with no traceback."""
