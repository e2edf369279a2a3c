from fastapi import APIRouter

from forecaster.whatif.answer import Answer
from linkcast.api.app import StoreReader
from linkcast.whatif import WhatIfRequest, ask

router = APIRouter(prefix="/v1", tags=["drains"])


@router.post("/whatif")
def whatif(request: WhatIfRequest, reader: StoreReader) -> Answer:
    """Is it safe to make this change in this window? Nothing is booked or stored."""
    return ask(reader, request)
