"""Topology from every format, and what importing again changes."""

import json

import pytest

from graphstore.identity import identity_of
from graphstore.topology import topology_at
from ingest.errors import BadFileError
from ingest.files.contents import Hints
from netmodel.change import opposite_links
from tests.support.records import T0, ingest, link, native

RING = "src,dst,capacity,metric\na,b,10G,5\nb,c,10G,5\nc,d,10G,5\nd,a,10G,5\n"
PARALLEL = {
    "links.csv": "Source;Target;Capacity (Gbit/s);IGP metric\nA;B;10;7\nA;B;2,5;\n",
    "net.graphml": """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="d0" for="node" attr.name="label"/><key id="d1" for="edge" attr.name="LinkSpeedRaw">
        <default>2.5e9</default></key><key id="d2" for="edge" attr.name="metric"/>
        <graph edgedefault="undirected"><node id="0"><data key="d0">A</data></node>
        <node id="1"><data key="d0">B</data></node><edge source="0" target="1">
        <data key="d1">1e10</data><data key="d2">7</data></edge><edge source="1" target="0"/>
        </graph></graphml>""",
    "net.gml": """graph [ node [ id 0 label "A" ] node [ id 1 label "B" ]
        edge [ source 0 target 1 LinkSpeed "10" LinkSpeedRaw 10000000000.0 weight 7 ]
        edge [ source 0 target 1 LinkSpeedRaw 2500000000.0 ] ]""",
    "net.txt": """?SNDlib native format; type: network; version: 1.0
        NODES (\n A ( 4.0 52.0 )\n B ( 8.0 50.0 )\n)\nLINKS (
        L1 ( A B ) 10000.00 0.00 7.00 0.00 ( 40000.00 5.00 )
        L2 ( B A ) 2500.00 0.00 0.00 0.00 ( )\n)""",
    "net.xml": """<network xmlns="http://sndlib.zib.de/network"><networkStructure>
        <nodes><node id="A"/><node id="B"/></nodes><links><link id="L1"><source>A</source>
        <target>B</target><preInstalledModule><capacity>10000</capacity></preInstalledModule>
        <routingCost>7</routingCost></link><link id="L2"><source>A</source><target>B</target>
        <preInstalledModule><capacity>2500</capacity></preInstalledModule><additionalModules>
        <addModule><capacity>40000</capacity></addModule></additionalModules></link></links>
        </networkStructure></network>""",
}
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


def network(store, time=T0 + 10**6):
    with store.engine.connect() as connection:
        return topology_at(connection, time)


def names(store, time=T0 + 10**6):
    return " ".join(link.name for link in network(store, time).links)


@pytest.mark.parametrize("name", PARALLEL)
def test_every_format_keeps_parallel_links_apart_and_pairs_their_directions(store, importer, name):
    importer({name: PARALLEL[name]}, T0)
    assert [(k.name, k.capacity_bps, k.metric) for k in network(store).links] == [
        ("A>B", 1e10, 7),
        ("A>B#2", 2.5e9, None),
        ("B>A", 1e10, 7),
        ("B>A#2", 2.5e9, None),
    ]
    assert opposite_links(network(store))["A>B#2"] == ["B>A#2"]
    assert "Links: no change" in importer({name: PARALLEL[name]}, T0 + 1)


def test_a_netjson_graph_imports_and_then_shows_no_change(store, importer):
    graph = {"type": "NetworkGraph", "protocol": "OLSR", "version": "1", "metric": "ETX"}
    graph["nodes"] = [{"id": "a", "local_addresses": ["192.0.2.1"]}, {"id": "b"}]
    graph["links"] = [{"source": "a", "target": "b", "cost": 2}]
    said = [importer({"mesh.json": json.dumps(graph)}, T0 + again) for again in range(2)]
    assert [(k.name, k.metric) for k in network(store).links] == [("a>b", 2), ("b>a", 2)]
    assert "Nodes: no change Links: no change" in said[1]


def test_a_topohub_network_takes_the_capacity_that_is_given(store, importer):
    importer(["topohub:sndlib/polska"], T0, capacity=1e11)
    assert (len(network(store).nodes), network(store).capacity.tolist()) == (12, [1e11] * 36)
    with pytest.raises(BadFileError, match="topohub has no"):
        importer(["topohub:../data/sndlib/polska"], T0)


def test_topology_zoo_keeps_every_node_and_edge_though_labels_repeat(store, importer, shared):
    path = shared / "samples/topology-zoo/garr.graphml"
    importer([path], T0)
    assert len(network(store).nodes) == path.read_text().count("<node ")
    assert len(network(store).links) == 2 * path.read_text().count("<edge ")


def test_importing_again_shows_the_differences_and_retires_only_imported_links(store, importer):
    ingest(store, [link("x>y")])
    importer(RING, T0)
    said = importer(RING.replace("a,b,10G", "a,b,100G").replace("d,a", "d,b"), T0 + 600)
    assert "Links: 2 added, 2 changed, 2 retired" in said and "retired link d>a" in said
    assert "changed link a>b capacity_bps 10000000000 to 100000000000" in said
    assert names(store) == "a>b b>a b>c b>d c>b c>d d>b d>c x>y"
    assert "d>a" in names(store, T0 + 599), "the past keeps its topology"
    assert "2 added, 2 changed, 2 retired" in importer(RING, T0 + 900)


def test_a_file_that_would_retire_most_links_needs_to_be_told(store, importer):
    importer(RING, T0)
    with pytest.raises(BadFileError, match="would retire 8 of the 8 links"):
        importer("src,dst\np,q\n", T0 + 1)
    importer("src,dst\np,q\n", T0 + 2, retire=False)
    assert len(network(store).links) == 10
    importer("src,dst\np,q\n", T0 + 3, retire=True)
    assert names(store) == "p>q q>p"


def test_a_link_keeps_the_name_of_its_port_and_the_state_that_telemetry_found(store, importer):
    ingest(store, [native("topology", T0, link="L7", src="a", dst="b", interface="e2", up=False)])
    importer("src,interface,dst,directed,capacity\na,e1,b,yes,1G\na,e2,b,yes,10G\n", T0 + 1)
    found = [(k.name, k.interface, k.up, k.capacity_bps) for k in network(store).links]
    assert found == [("L7", "e2", False, 1e10), ("a>b", "e1", True, 1e9)]


def test_prefixes_move_and_are_withdrawn_while_aliases_add_up(store, importer):
    importer({"ring.csv": RING, "aliases.csv": "alias,node\n192.0.2.1,a\n"}, T0)
    importer("alias,node\na.example.net,a\n", T0 + 1)
    importer("prefix,next hop\n10.0.0.0/8,192.0.2.1\n10.1.0.0/16,b\n2001:db8::/32,b\n", T0 + 2)
    asked = "a.example.net", "192.0.2.1", "10.2.0.1", "10.1.0.1", "2001:db8::1"
    assert list(map(identity_of(network(store)).node, asked)) == list("aaabb")
    importer("prefix,node\n10.0.0.0/8,a\n2001:db8::/32,c\n", T0 + 3)
    assert list(map(identity_of(network(store)).node, asked)) == list("aaaac")


def test_a_bare_capacity_is_refused_until_its_unit_is_given(store, importer):
    with pytest.raises(BadFileError, match="line 2: speed '10000000' has no unit"):
        importer("src,dst,speed\na,b,10000000\n", T0)
    importer("src,dst,speed\na,b,10000000\n", T0, hints=Hints(unit=1e3))
    assert network(store).capacity.tolist() == [1e10, 1e10]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.csv", "src,dst\na,b\nTotal,\n", "line 3: a core link needs a dst"),
        ("x.csv", "src,dst,metric\na,b,-1\n", "line 2: .* `metric`"),
        ("x.csv", "link,src,dst\nL,a,b\nL,b,a\n", "line 3: 'L' was given before"),
        ("x.csv", "prefix,node\n10.0.0.0/33,a\n", "line 2: '10.0.0.0/33'"),
        ("x.csv", "prefix,node\n10.0.0.0/8,a\n10.0.0.0/8,b\n", "line 3: .* belongs to 'a'"),
        ("x.csv", "src,dst\na,b\nB,c\n", "line 3: 'B' is spelt 'b' above"),
        ("x.csv", "src,dst,role\na,b,uplink\n", "line 2: role 'uplink' is none of core"),
        ("x.csv", RING + "b,a,10G,5\n", "line 2: this row has its reverse, many have not"),
        ("x.csv", "src,dst\n", "no rows"),
        ("x.csv", "colour,size\nred,1\n", "links need src and dst"),
        ("x.gml", "graph [ " + "a [ " * 5000, "is not GML"),
        ("x.txt", PARALLEL["net.txt"][:-1], "cut short"),
        ("x.graphml", PARALLEL["net.graphml"].replace('target="1"', 'target="9"'), "no node '9'"),
        ("x.graphml", f'<!DOCTYPE g [<!ENTITY e0 "ha">{LAUGHS}]><g>&e12;</g>', "XML entities"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_topology_is_refused_with_its_place_and_cause(store, importer, name, text, message):
    with pytest.raises(BadFileError, match=message):
        importer({name: text}, T0)
    assert names(store) == ""
