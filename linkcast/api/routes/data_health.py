"""How well telemetry is arriving."""

from fastapi import APIRouter

from linkcast.api.app import StoreReader
from linkcast.datahealth import DataHealth, assess

router = APIRouter(prefix="/v1", tags=["data"])


@router.get("/data-health")
def data_health(reader: StoreReader) -> DataHealth:
    """Lag, silent links, unmatched names, rejected records, and flows against counters.

    `last_seen` is in epoch seconds.
    """
    with reader.moment() as moment:
        return assess(moment.view, reader.settings)
