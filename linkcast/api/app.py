"""The web application: the routes under /v1, and the console's files."""

import pkgutil
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

from fastapi import Depends, FastAPI, Request
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from linkcast.api import errors, routes
from linkcast.api.guard import Guard
from linkcast.console import STATIC, plotly_script
from linkcast.reader import Reader


def _reader(request: Request) -> Reader:
    reader: Reader = request.app.state.reader
    return reader


StoreReader = Annotated[Reader, Depends(_reader)]


def create_app(reader: Reader) -> FastAPI:
    app = FastAPI(
        title="linkcast",
        summary="Where congestion is, where it will be, and whether a link is safe to drain",
        version=version("linkcast"),
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
        responses={"4XX": {"model": errors.Problems}, "5XX": {"model": errors.Problems}},
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # described here, checked by Guard
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.reader = reader
    for found in pkgutil.iter_modules(routes.__path__):
        app.include_router(import_module(f"{routes.__name__}.{found.name}").router)

    @app.get("/", include_in_schema=False)
    def console() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.get("/static/plotly.js", include_in_schema=False)
    def plotly() -> FileResponse:
        return FileResponse(plotly_script())

    app.mount("/static", StaticFiles(directory=STATIC))
    errors.install(app)
    app.add_middleware(GZipMiddleware, minimum_size=50_000, compresslevel=1)
    app.add_middleware(Guard, settings=reader.settings.api)
    return app
