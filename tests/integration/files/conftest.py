from itertools import count

import pytest

from graphstore.database import open_store
from ingest.files.reading import files_in
from linkcast.importing.sources import Options, import_files
from linkcast.settings import Settings


@pytest.fixture
def other_store(new_database):
    with open_store(new_database(), 300, 300) as opened:
        yield opened


@pytest.fixture
def importer(store, tmp_path, capsys):
    """Imports one CSV text, texts by file name, or a list of sources. Returns what it printed."""
    numbers = count()

    def run(files, now, into=store, **options):
        files = {"table.csv": files} if isinstance(files, str) else files
        if isinstance(files, dict):
            (folder := tmp_path / str(next(numbers))).mkdir()
            for name, text in files.items():
                (folder / name).write_text(text)
            files = [folder / name for name in files]
        import_files(into, Settings(), files_in(list(map(str, files))), Options(**options), now)
        return " ".join(capsys.readouterr().out.split())

    return run
