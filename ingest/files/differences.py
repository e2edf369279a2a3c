"""How imported links and nodes differ from the stored ones, as facts to add."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

from graphstore.facts import Fact
from graphstore.identity import Identity
from graphstore.names import plain_interface
from ingest.errors import BadFileError
from ingest.files.contents import Contents, Fields
from netmodel.topology import Topology

# Marks in facts. Only what an import brought can be retired by one: not what telemetry announced.
_IMPORTED, _IMPORTED_PREFIXES = "imported", "imported_prefixes"
_UNSHOWN = (_IMPORTED, _IMPORTED_PREFIXES, "removed")
_ENDS = ("src", "dst", "interface", "circuit")
_DEFAULTS = {"up": True, "role": "core", "overload": False, "removed": False}


@dataclass(frozen=True)
class Difference:
    """`before` is None for something new, and `after` holds only the fields that change."""

    kind: str
    name: str
    before: Fields | None
    after: Fields

    @property
    def verb(self) -> str:
        return (
            "added"
            if self.before is None
            else "retired"
            if self.after.get("removed")
            else "changed"
        )

    def describe(self) -> str:
        if self.before is None or self.verb == "retired":
            return ""
        return ", ".join(
            _described(key, self.before.get(key), value)
            for key, value in self.after.items()
            if key not in _UNSHOWN
        )


@dataclass
class _Known:
    """The links and nodes in service, by the raw fields of their facts."""

    links: dict[str, Fields] = field(default_factory=dict)
    nodes: dict[str, Fields] = field(default_factory=dict)

    @classmethod
    def of(cls, facts: Iterable[Fact], topology: Topology) -> "_Known":
        said: dict[str, dict[str, Fields]] = defaultdict(dict)
        # A routing protocol's links have no facts of their own, and can still be added to.
        for link in topology.links:
            said["link"][link.name] = {key: value for key in _ENDS if (value := getattr(link, key))}
        for fact in facts:
            said[fact.kind].setdefault(fact.name, {}).update(fact.fields)
        links, nodes = (
            {name: fields for name, fields in said[kind].items() if not fields.get("removed")}
            for kind in ("link", "node")
        )
        return cls({name: link for name, link in links.items() if "src" in link}, nodes)


def differences(
    stored: Iterable[Fact],
    identity: Identity,
    contents: Contents,
    retire: bool | None,
    capacity: float | None = None,
) -> list[Difference]:
    """With `retire` left open, what the files lack is retired, unless that is most of it.

    `capacity` goes to the files' links that would otherwise have none.
    """
    known, real = _Known.of(stored, identity.topology), _real_names(contents, identity)
    given = [
        link | {end: real.get(link[end], link[end]) for end in ("src", "dst") if end in link}
        for link in contents.links
    ]
    links = _named(given, known.links)
    for name, link in links.items():
        if capacity and not known.links.get(name, {}).get("capacity_bps"):
            link.setdefault("capacity_bps", capacity)
        if name not in known.links:
            links[name] = {"up": True, **link, _IMPORTED: True}
    ours = [name for name, link in known.links.items() if link.get(_IMPORTED)] if links else []
    absent = _retiring([name for name in ours if name not in links], len(ours), "links", retire)

    renamed = Contents()
    for name, fields in contents.nodes.items():
        renamed.add_node(real.get(name, name), fields)
    nodes = _with_lists(renamed.nodes, known.nodes, retire)
    staying = [*links.values(), *(k for n, k in known.links.items() if n not in absent)]
    ends = {link.get(end) for link in staying for end in ("src", "dst")}
    left = {known.links[name].get(end) for name in absent for end in ("src", "dst")}
    for name in sorted(known.nodes.keys() & left - ends - renamed.nodes.keys()):
        nodes[name] = {"removed": True}
    links |= {name: {"removed": True} for name in sorted(absent)}
    return [*_compared("node", nodes, known.nodes), *_compared("link", links, known.links)]


def _real_names(contents: Contents, identity: Identity) -> dict[str, str]:
    """The stored nodes that the files call by an alias or spell in another way.

    Two ends of links stay two nodes, even where both resemble one that is stored.
    """
    ends = {link[end] for link in contents.links for end in ("src", "dst") if end in link}
    real = {name: identity.device(name) or name for name in {*ends, *contents.nodes}}
    uses = Counter(real[name] for name in ends)
    return {name: node for name, node in real.items() if name not in ends or uses[node] == 1}


def _named(links: Sequence[Fields], known: dict[str, Fields]) -> dict[str, Fields]:
    """A link with no name keeps the one that its port or circuit has, or else becomes `src>dst`.

    Parallel ones get `#2`, `#3` and so on. A link marked `back` follows its other direction.
    """

    def marks(link: Fields) -> list[tuple[str | None, ...]]:
        port, circuit = plain_interface(link.get("interface") or ""), link.get("circuit")
        return [(link["src"], port)] * bool(port) + [
            (link["src"], link.get("dst"), circuit)
        ] * bool(circuit)

    by_mark = {mark: name for name, link in known.items() for mark in marks(link)}
    names: list[str | None] = [link.get("link") for link in links]
    taken = set(filter(None, names))
    for place, link in enumerate(links):
        matches = [by_mark[m] for m in marks(link) if m in by_mark and by_mark[m] not in taken]
        if not names[place] and matches:
            names[place] = matches[0]
            taken.add(matches[0])
    numbers: dict[str, count[int]] = defaultdict(lambda: count(1))
    named: dict[str, Fields] = {}
    previous = ""
    for name, link in zip(names, links, strict=True):
        stem = (
            f"{link['src']}>{link['dst']}"
            if link.get("dst")
            else f"{link['src']}:{link.get('interface') or link['role']}"
        )
        while not name:
            name = stem if (number := next(numbers[stem])) == 1 else f"{stem}#{number}"
            name = None if name in taken else name
        taken.add(name)
        named[name] = {key: value for key, value in link.items() if key not in ("link", "back")}
        if link.get("back") and "circuit" not in link:
            circuit = known.get(previous, {}).get("circuit") or previous.replace(">", "-")
            named[name]["circuit"] = named[previous]["circuit"] = circuit
        previous = name
    return named


def _with_lists(
    given: dict[str, Fields], known: dict[str, Fields], retire: bool | None
) -> dict[str, Fields]:
    """An alias or a prefix moves to the node that is given it. Aliases only go when told to."""
    nodes = {name: dict(fields) for name, fields in given.items()}
    for key in ("aliases", "prefixes"):
        listed = {item for fields in given.values() for item in fields.get(key, ())}
        if not listed:
            for fields in nodes.values():
                fields.pop(key, None)
            continue
        if key == "aliases":
            ours = [alias for name in given for alias in known.get(name, {}).get(key, ())]
            gone = {alias for alias in ours if retire and alias not in listed}
        else:
            ours = [p for node in known.values() if node.get(_IMPORTED_PREFIXES) for p in node[key]]
            gone = _retiring([p for p in ours if p not in listed], len(ours), key, retire)
        for name in {**given, **known}:
            old, new = known.get(name, {}).get(key, []), given.get(name, {}).get(key, [])
            items = {item for item in old if item not in gone and item not in listed}.union(new)
            nodes.get(name, {}).pop(key, None)
            if items != set(old):
                mark = {_IMPORTED_PREFIXES: True} if new and key == "prefixes" else {}
                nodes.setdefault(name, {}).update({key: sorted(items), **mark})
    return nodes


def _retiring(absent: list[str], of: int, noun: str, retire: bool | None) -> set[str]:
    if retire is None and 2 * len(absent) > of:
        raise BadFileError(
            f"this would retire {len(absent):,} of the {of:,} {noun} imported before, such as "
            f"{absent[0]}: give --retire to do so, or --no-retire to add to them"
        )
    return set() if retire is False else set(absent)


def _compared(kind: str, given: dict[str, Fields], known: dict[str, Fields]) -> list[Difference]:
    found = []
    for name, fields in given.items():
        if (before := known.get(name)) is None:
            found.append(Difference(kind, name, None, fields | {"removed": False}))
            continue
        held = _DEFAULTS | before
        if after := {k: v for k, v in fields.items() if v != held.get(k, [] if v == [] else None)}:
            found.append(Difference(kind, name, held, after))
    return found


def tally(found: Sequence[Difference], kind: str) -> str:
    """Such as `2 added, 1 retired`."""
    counts = Counter(difference.verb for difference in found if difference.kind == kind)
    return ", ".join(f"{number:,} {verb}" for verb, number in sorted(counts.items())) or "no change"


def _described(key: str, before: object, after: object) -> str:
    if isinstance(after, list):
        old = set(before) if isinstance(before, list) else set()
        changes = [f"+{item}" for item in after if item not in old]
        changes += [f"-{item}" for item in sorted(old.difference(after))]
        more = f" and {len(changes) - 5:,} more" * (len(changes) > 5)
        return f"{key} {' '.join(changes[:5])}{more}"
    shown = (
        f"{v:.12g}"
        if isinstance(v, float)
        else str(v).lower()
        if v is None or isinstance(v, bool)
        else v
        for v in (before, after)
    )
    return "{} {} to {}".format(key, *shown)
