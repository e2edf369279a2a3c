"""The capacity report, as JSON and as CSV."""

import polars as pl
from fastapi import APIRouter, Response

from ingest.files.writing import csv_bytes
from linkcast.api.app import StoreReader
from linkcast.api.shapes import Page, Paged
from linkcast.capacity import LinkCapacity, capacity_report

router = APIRouter(prefix="/v1", tags=["capacity"])


class CapacityPage(Page[LinkCapacity]):
    window_s: int
    """How much history the percentiles cover."""
    trend_s: int
    """How much the trends cover."""


class CsvResponse(Response):
    media_type = "text/csv"


@router.get("/capacity")
def capacity(reader: StoreReader, paging: Paged) -> CapacityPage:
    """Each link's 95th percentile, worst single failure and run-out date, most exposed first."""
    report = capacity_report(reader)
    return CapacityPage.cut(report.links, paging, window_s=report.window_s, trend_s=report.trend_s)


@router.get("/capacity.csv", response_class=CsvResponse)
def capacity_csv(reader: StoreReader) -> CsvResponse:
    """The same for a spreadsheet, with every link."""
    rows = capacity_report(reader).links
    columns = {name: [getattr(row, name) for row in rows] for name in LinkCapacity.model_fields}
    attachment = {"content-disposition": 'attachment; filename="capacity.csv"'}
    return CsvResponse(csv_bytes(pl.DataFrame(columns)), headers=attachment)
