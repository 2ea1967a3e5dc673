from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Invalid
from apps.workflows.language.expressions import render
from apps.workflows.language.inference import Absent, Untyped, type_of
from apps.workflows.language.shapes import Port, type_of_ports

PORTS = {
    "n": Port(type="integer"),
    "x": Port(type="number"),
    "s": Port(type="string"),
    "b": Port(type="boolean"),
    "l": Port(type="list", items="integer"),
    "o": Port(type="object", fields={"k": "string"}),
}
VALUES = {"n": 3, "x": 0.5, "s": "7", "b": True, "l": [1, 2], "o": {"k": "8"}}
FORMS = [
    *(f"({{}} {operator} {{}})" for operator in ("+", "-", "*", "==", "<", "&&", "||", "in")),
    *("(b ? {} : {})", "({} ? 1 : {})", "!({})", "-({})", "({}).k", "({})[0]", "[{}]", "size({})"),
    *("string({})", "({}).contains({})", "({}).map(e, {})", "({}).exists(e, e == {})"),
]
EXPRESSIONS = st.recursive(
    st.sampled_from([*VALUES, "1", "2.5", "'a'", "false"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=3,
)


@settings(max_examples=400)
@given(EXPRESSIONS)
def test_an_expression_that_has_a_type_gives_a_value_of_that_type(expression):
    try:
        found = type_of(expression, type_of_ports(PORTS).fields)
    except (Untyped, Absent):
        return
    try:
        value = render(f"{{{{ {expression} }}}}", VALUES)
    except Invalid:
        assert " ? " in expression  # Its two sides may differ, which leaves the type open.
    else:
        assert Port(type=found.kind).conform(value, "It") == value


def test_a_value_alone_keeps_its_type_and_in_text_is_written_out_once():
    names = {"s": "{{ 6 * 7 }}", "o": {"b": 1, "a": ["é"]}}

    assert render({"k": ["{{ o.b }}"]}, names) == {"k": [1]}
    assert render("{{ s }} {{ o }} {{ '{{' }}", names) == '{{ 6 * 7 }} {"a": ["é"], "b": 1} {{'
