"""Every failure has one shape, which names the field at fault."""

from collections.abc import Mapping

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from graphstore.database import OUTAGE
from linkcast.errors import UsageError

log = structlog.get_logger()
_MOST_PROBLEMS = 20


class FieldError(UsageError):
    def __init__(self, field: str, message: str, status: int = 422) -> None:
        super().__init__(message)
        self.field, self.status = field, status


class Problem(BaseModel):
    field: str | None = None
    message: str


class Problems(BaseModel):
    errors: list[Problem]


def refusal(status: int, *problems: Problem, headers: Mapping[str, str] | None = None) -> Response:
    body = Problems(errors=list(problems[:_MOST_PROBLEMS])).model_dump_json()
    return Response(body, status, headers, "application/json")


def _printable(text: object) -> str:
    """What a request said can be long, or hold half a character."""
    return str(text)[:500].encode(errors="replace").decode()


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = (
            Problem(
                field=None
                if found["type"] == "json_invalid"
                else _printable(".".join(map(str, found["loc"][1:]))) or None,
                message=_printable(found["msg"].removeprefix("Value error, ")),
            )
            for found in error.errors()[:_MOST_PROBLEMS]
        )
        return refusal(422, *problems)
    if isinstance(error, UsageError):
        problem = Problem(field=getattr(error, "field", None), message=_printable(error))
        return refusal(error.status if isinstance(error, FieldError) else 422, problem)
    if isinstance(error, HTTPException):
        return refusal(error.status_code, Problem(message=error.detail), headers=error.headers)
    if isinstance(error, OUTAGE):
        log.warning("database_unavailable", role="api", error=str(error))
        return refusal(503, Problem(message="Postgres is not answering: check the database"))
    return refusal(500, Problem(message="linkcast failed: the api role's log has the cause"))


def install(app: FastAPI) -> None:
    for kind in (RequestValidationError, UsageError, HTTPException, *OUTAGE, Exception):
        app.add_exception_handler(kind, _explain)
