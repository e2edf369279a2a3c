"""Failures of the store, each with a message that says what to do."""


class StoreError(Exception):
    """The store cannot be used as it is set up."""


class OffsetConflictError(Exception):
    """Another consumer has stored these records, so this batch must be dropped."""


class LostLeaseError(Exception):
    """Another scheduler leads now, so this one must write nothing."""
