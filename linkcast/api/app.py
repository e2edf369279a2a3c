"""The web application."""

import pkgutil
from importlib import import_module
from typing import Annotated

from fastapi import Depends, FastAPI, Request

from linkcast.api import routes
from linkcast.reader import Reader


def _reader(request: Request) -> Reader:
    reader: Reader = request.app.state.reader
    return reader


StoreReader = Annotated[Reader, Depends(_reader)]


def create_app(reader: Reader) -> FastAPI:
    app = FastAPI(title="linkcast", docs_url=None, redoc_url=None)
    app.state.reader = reader
    for found in pkgutil.iter_modules(routes.__path__):
        app.include_router(import_module(f"{routes.__name__}.{found.name}").router)
    return app
