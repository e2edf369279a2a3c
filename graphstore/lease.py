"""The `lease` row: which scheduler leads. Every write of the leader checks its epoch."""

from sqlalchemy import Connection

from graphstore.database import sql
from graphstore.errors import LostLeaseError


def acquire(connection: Connection, holder: str, seconds: float) -> int | None:
    """Take or renew the lease, by the database's clock. Its epoch, or None if another has it."""
    epoch: int | None = sql(
        connection,
        """update lease
           set epoch = epoch + cast(holder is distinct from :holder as integer), holder = :holder,
               expires_at = clock_timestamp() + make_interval(secs => :seconds)
           where holder = :holder or expires_at < clock_timestamp()
           returning epoch""",
        holder=holder,
        seconds=seconds,
    ).scalar()
    return epoch


def release(connection: Connection, holder: str) -> None:
    sql(connection, "update lease set expires_at = 'epoch' where holder = :holder", holder=holder)


def fence(connection: Connection, epoch: int, messages: int = 0) -> int:
    """Keep the lease from changing hands until this transaction ends, or fail if it has.

    Returns the first of `messages` sequence numbers, which the transaction may use.
    """
    last: int | None = sql(
        connection,
        "update lease set seq = seq + :messages where epoch = :epoch returning seq",
        epoch=epoch,
        messages=messages,
    ).scalar()
    if last is None:
        raise LostLeaseError(f"the lease has moved on from epoch {epoch}")
    return last - messages + 1
