"""Seeded properties of the parsers: whatever comes in, an answer or a named error goes out."""

import copy
import json
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.objects.nesting import MAX_DEPTH, is_too_deep, prune
from extender.objects.quantity import format_bytes, parse_quantity
from tests.harness import manifests as m
from tests.harness.app import DEMO_NODES, client_of, demo_client
from tests.harness.memory import Scenario
from tests.harness.servers import binding_args

LARGEST = 2**63 - 1

QUANTITIES = {
    "1.5Gi": 3 << 29,
    "+5k": 5000,
    "250m": Fraction(1, 4),
    ".5": Fraction(1, 2),
    "5.": 5,
    "12e3": 12000,
    "1E": 10**18,
    "1E-2": Fraction(1, 100),
    "-1Ki": -1024,
    "9007199254740993": 2**53 + 1,
    # The API server stores these, so they must be read.
    "1e1002": LARGEST,
    "1e" + "9" * 18: LARGEST,
    "9" * 5000: LARGEST,
    "1e-1002": Fraction(1, 10**9),
}
NOT_QUANTITIES = ["", "Gi", "NaN", "inf", "1_0", "1 Gi", "1GB", "1K", "1gi", "1e", "0x10", "\u0661"]

quantities = st.from_regex(
    r"[+-]?[0-9]{1,30}(\.[0-9]{0,30})?([eE][+-]?[0-9]{1,19}|[KMGTPE]i|[numkMGTPE])?", fullmatch=True
)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize(("text", "value"), QUANTITIES.items(), ids=[q[:20] for q in QUANTITIES])
def test_a_quantity_is_read_exactly(text, value):
    assert parse_quantity(text).value == value


@pytest.mark.parametrize("text", NOT_QUANTITIES)
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


@given(st.text() | st.text("0123456789.+-eEimKG_ "))
def test_any_text_is_a_quantity_within_64_bits_or_a_value_error(text):
    with suppress(ValueError):
        assert abs(parse_quantity(text).bytes) <= LARGEST


@given(st.integers(0, LARGEST), st.sampled_from([1, 1000, 1 << 20, 10**9]))
def test_a_formatted_size_reads_back_the_same(size, unit):
    size -= size % unit
    assert parse_quantity(format_bytes(size)).bytes == size


@given(quantities, quantities)
def test_any_claim_fits_any_report_just_when_it_is_no_larger(wanted, free):
    scenario = Scenario(m.node("n"), m.tracked_class(), m.capacity("n", free), m.claim("c", wanted))
    client, args = client_of(scenario.extender), {"Pod": m.pod("p", "c"), "NodeNames": ["n"]}

    fits = parse_quantity(wanted).bytes <= parse_quantity(free).bytes
    assert client.post("/filter", json=args).json["NodeNames"] == ["n"] * fits
    assert 0 <= client.post("/prioritize", json=args).json[0]["Score"] <= 10


label_keys = st.sampled_from(["a", m.HOST, "metadata.name", "", "not a key"])
label_values = st.sampled_from(["", "1", "-1", "007", "n", "9" * 30, "1_0", "\u0661", "%s"])
operators = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "in", ""])
requirements = st.lists(
    st.fixed_dictionaries(
        {"key": label_keys, "operator": operators, "values": st.lists(label_values, max_size=2)}
    ),
    max_size=2,
)
labels = st.dictionaries(label_keys, label_values, max_size=3)


@settings(max_examples=300)
@given(requirements, requirements, labels, st.lists(labels, min_size=1, max_size=3))
def test_any_selector_passes_each_node_or_gives_a_reason(expressions, fields, equal, node_labels):
    nodes = [m.node(f"n{i}", labels=labels) for i, labels in enumerate(node_labels)]
    selector = {"matchLabels": equal, "matchExpressions": expressions}
    terms = [{"matchExpressions": expressions, "matchFields": fields}]
    scenario = Scenario(
        m.bound("affinity", terms),
        [m.static_class(), m.volume("free", terms, labels=equal)],
        m.claim("selector", class_name="local", selector=selector),
        [m.tracked_class(), m.capacity("any", "1Ti", topology=selector), m.claim("report")],
        m.storage_class("far", "x", allowedTopologies=[{"matchLabelExpressions": expressions}]),
        m.claim("topologies", class_name="far"),
    )
    client = client_of(scenario.extender)

    for claim in ("affinity", "selector", "report", "topologies"):
        args = {"Pod": m.pod("p", claim), "Nodes": {"items": nodes}}
        answer = client.post("/filter", json=args).json
        assert len(answer["Nodes"]["items"] + [*answer["FailedAndUnresolvableNodes"]]) == len(nodes)


POD = m.pod(
    "p",
    "data",
    "fresh",
    uid="u1",
    cpu="1",
    volumes=[{"name": "disk", "rbd": {"monitors": ["a"], "image": "i"}}],
    affinity={
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": m.on("node-2")}
        }
    },
    topologySpreadConstraints=[{"topologyKey": m.ZONE}],
)
VALID = [
    *(
        (verb, {"Pod": POD, **candidates})
        for verb in ("filter", "filter?shortlist=true", "prioritize")
        for candidates in ({"NodeNames": DEMO_NODES}, {"Nodes": {"items": [m.node("node-2")]}})
    ),
    ("preempt", {"Pod": POD, "NodeNameToMetaVictims": {"node-2": {"Pods": [{"UID": "u2"}]}}}),
    ("preempt", {"Pod": POD, "NodeNameToVictims": {"node-2": {"Pods": [m.pod("v", uid="u2")]}}}),
    ("bind", binding_args(POD, "node-2")),
]


@pytest.fixture(scope="module")
def client():
    return demo_client()


def places(document):
    """Every (container, key) in a document."""
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield document, key
            yield from places(document[key])


def assert_answered(client, verb, body):
    answer = client.post(f"/{verb}", data=body, content_type="application/json")
    assert answer.status_code == 200 or (answer.status_code == 400 and ": " in answer.json["Error"])


@settings(max_examples=1000)
@given(st.sampled_from(VALID), documents, st.data())
def test_a_request_with_any_value_in_any_place_gets_no_500(client, valid, value, data):
    verb, args = copy.deepcopy(valid)
    everywhere = list(places(args))
    container, key = everywhere[data.draw(st.integers(0, len(everywhere) - 1))]
    container[key] = value
    assert_answered(client, verb, json.dumps(args))


@settings(max_examples=500)
@given(st.sampled_from(VALID), st.binary(max_size=6), st.integers(0, 3), st.data())
def test_a_request_with_any_bytes_in_any_place_gets_no_500(client, valid, noise, dropped, data):
    verb, body = valid[0], json.dumps(valid[1]).encode()
    at = data.draw(st.integers(0, len(body)))
    assert_answered(client, verb, body[:at] + noise + body[at + dropped :])


@given(st.integers(MAX_DEPTH - 2, MAX_DEPTH + 2), st.text('[]{}"\\x', max_size=8))
def test_depth_counts_no_bracket_inside_a_string(depth, text):
    def wrapped(levels, core):
        for level in range(levels):
            core = [text, core, text] if (levels - level) % 2 else {text: core}
        return core

    document = json.dumps(wrapped(depth, text)).encode()

    assert is_too_deep(document) == (depth > MAX_DEPTH)
    expected = wrapped(MAX_DEPTH, None) if depth > MAX_DEPTH else wrapped(depth, text)
    assert json.loads(prune(document)) == expected
