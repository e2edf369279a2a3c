"""The stored rates depend on the set of readings, not on their order, batches or repeats."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from graphstore.database import sql
from graphstore.series import binning, counters, inbox
from graphstore.series.measures import MEASURES
from ingest.batch import Batch
from ingest.settings import IngestSettings
from tests.support.records import STEP, T0, view_at

GAPS = st.sampled_from([1, 5, 10, 29, 31, 60, 61, 300, 310, 899, 1000, 2600, 2800])
EVENTS = st.sampled_from(["rise"] * 4 + ["still"] * 2 + ["reset", "zero", "spike", "all ones"])


@st.composite
def deliveries(draw):
    measure = draw(st.sampled_from(["out_octets", "out_octets32"]))
    limit = 2**32 if MEASURES[measure].wraps else 2**64
    readings, time, count = [], T0, draw(st.integers(0, limit - 1))
    for gap, event in draw(st.lists(st.tuples(GAPS, EVENTS), min_size=8, max_size=40)):
        time += gap
        if event != "still":
            count = 7 if event == "reset" else (count + gap * draw(st.integers(1, 10**7))) % limit
        odd = {"zero": 0, "spike": limit // 2, "all ones": 2**64 - 1}
        readings.append((time, odd.get(event, count)))
    repeats = draw(st.lists(st.sampled_from(readings), max_size=10))
    late = draw(st.permutations(readings + repeats)) if draw(st.booleans()) else readings + repeats
    cuts = sorted(draw(st.lists(st.integers(0, len(late)), min_size=1, max_size=6)))
    return measure, readings, [late[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


def test_rates_are_the_same_whatever_the_order_batches_and_repeats(store):
    @settings(max_examples=60)
    @given(deliveries())
    def check(delivery):
        measure, readings, batches = delivery
        with store.engine.begin() as connection:
            sql(connection, "delete from inbox; delete from bins")
        batch = Batch(store, IngestSettings())
        batch.arrival = now = readings[-1][0]
        for part in batches:
            for time, value in part:
                batch.counter(measure, ("a", "p"), time, value)
            batch.commit()
            inbox.fold(store, now)
        whole = np.array([(0, *reading) for reading in readings], MEASURES[measure].dtype)
        cells = counters.rates(binning.distinct(whole), STEP, MEASURES[measure].wraps)
        end = (now // STEP + 1) * STEP
        expected = np.full((end - T0) // STEP, np.nan, np.float32)
        expected[cells.bins - T0 // STEP] = cells.values
        stored = view_at(store, end, 2 * 86_400).window.grids[measure].between(T0, end)
        np.testing.assert_allclose(stored[:, 0] if stored.size else np.nan, expected, rtol=1e-6)

    check()
