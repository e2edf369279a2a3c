"""Storing imported links, nodes and contacts, and showing how they differ from what was there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from graphstore import facts
from graphstore.database import Store
from graphstore.facts import Fact
from graphstore.identity import Identity, identity_of
from graphstore.topology import NetworkState
from ingest.files.contacts import comings_and_goings
from ingest.files.contents import Contents
from ingest.files.differences import Difference, differences, tally
from linkcast.terminal import print_table

_MOST_SHOWN = 40


def identity_from(ordered: Iterable[Fact]) -> Identity:
    state = NetworkState()
    for fact in ordered:
        state.apply(fact)
    return identity_of(state.topology(), state.inventory)


@dataclass(frozen=True)
class NetworkImport:
    """`at` is the time from which the imported network holds."""

    store: Store
    stored: Sequence[Fact]
    at: float
    now: float
    retire: bool | None
    capacity: float | None

    def identity_with(self, contents: Contents) -> Identity:
        """The network as it will be once these contents are stored."""
        later = [fact for fact in self.stored if self.at < fact.time <= self.now]
        return identity_from([*self._before(), *self._facts(self._differences(contents)), *later])

    def apply(self, contents: Contents, shift: int, dry_run: bool) -> None:
        found = self._differences(contents)
        new = self._facts(found)
        if contents.nodes:
            print(f"Nodes: {tally(found, 'node')}")
        if contents.links:
            print(f"Links: {tally(found, 'link')}")
        # The first import adds everything, which needs no list.
        if self.stored and found:
            most = _MOST_SHOWN * (25 if dry_run else 1)
            shown = sorted(found, key=lambda d: d.verb, reverse=True)[:most]
            rows = [(d.verb, d.kind, d.name, d.describe()) for d in shown]
            more = [("", "", f"and {len(found) - len(rows):,} more", "")] * (len(found) > len(rows))
            print_table("Differences", [""] * 4, rows + more)
        if contents.contacts:
            new += self._contacts(pl.concat(contents.contacts), shift)
        if not dry_run:
            with self.store.engine.begin() as connection:
                facts.append(connection, new)

    def _contacts(self, seen: pl.DataFrame, shift: int) -> list[Fact]:
        seen = seen.with_columns(pl.col("time") + shift).filter(pl.col("time") <= self.now)
        said = {(fact.name, fact.time, fact.fields.get("up")) for fact in self.stored}
        changes = comings_and_goings(seen, self.store.step, self.now)
        new = [fact for fact in changes if (fact.name, fact.time, fact.fields["up"]) not in said]
        links = len({fact.name for fact in changes})
        print(f"Contacts: {links:,} links came or went {len(changes):,} times, {len(new):,} new")
        return new

    def _before(self) -> list[Fact]:
        return [fact for fact in self.stored if fact.time <= self.at]

    def _differences(self, contents: Contents) -> list[Difference]:
        if not (contents.links or contents.nodes):
            return []
        before = self._before()
        return differences(before, identity_from(before), contents, self.retire, self.capacity)

    def _facts(self, found: Sequence[Difference]) -> list[Fact]:
        return [Fact(d.kind, d.name, self.at, self.now, d.after) for d in found]
