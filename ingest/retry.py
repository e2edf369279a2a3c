"""Reading rejected records again, as of their first arrival."""

from collections.abc import Iterator, Mapping

from graphstore import rejected
from graphstore.database import Store
from ingest.batch import Batch
from ingest.recording import Message
from ingest.settings import IngestSettings
from ingest.sink import Decoder


def retry(
    store: Store, settings: IngestSettings, decoders: Mapping[str, Decoder], reason: str = ""
) -> Iterator[tuple[int, int]]:
    """For each batch that is committed: how many records it read, and how many failed again."""
    batch = Batch(store, settings)
    with store.engine.connect() as connection:
        until = rejected.newest_id(connection)
    for topic, decode in decoders.items():
        after = 0
        while True:
            with store.engine.connect() as connection:
                page = rejected.page(connection, topic, reason, after, until)
            if not page:
                break
            for old in page.values():
                arrival = round(1000 * old.arrived_at)
                message = Message(topic, arrival, None, old.value, old.partition, old.offset)
                batch.read(decode, topic, old.partition, [message])
            failed, after = len(batch.rejections), max(page)
            batch.commit(retried=list(page))
            yield len(page), failed
