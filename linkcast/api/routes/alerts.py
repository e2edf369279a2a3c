"""Alerts, firing and resolved."""

from typing import Literal

from fastapi import APIRouter

from graphstore import browsing
from linkcast import alerting
from linkcast.api.app import StoreReader
from linkcast.api.shapes import Page, Paged, Text
from linkcast.messages import Alert, AlertKind

router = APIRouter(prefix="/v1", tags=["alerts"])


@router.get("/alerts")
def alerts(
    reader: StoreReader,
    paging: Paged,
    state: Literal["firing", "resolved"] | None = None,
    alert: AlertKind | None = None,
    link: Text = "",
) -> Page[Alert]:
    """Those that fire come first, then the newest."""
    firing = None if state is None else state == "firing"
    with reader.store.snapshot() as connection:
        found, total = browsing.alerts(
            connection, paging.limit, paging.offset, firing, alert, link or None
        )
    return Page[Alert].of([Alert(**alerting.message(one)) for one in found], total, paging)
