import json

import pytest
from ruamel.yaml import YAML

from apps.workflows.language.compiler import compile_workflow
from apps.workflows.language.mistakes import BadFile
from apps.workflows.language.source import template, templates
from tests.workflows.language.sample import SAMPLE


def as_json(text, **options):
    return json.dumps(YAML(typ="safe", pure=True).load(text), **options)


def with_anchors(text):
    first, _, rest = text.partition("type: action")
    return f"{first}<<: &action {{type: action}}" + rest.replace("type: action", "<<: *action")


WAYS_OF_SAVING = {
    "BOM": lambda text: f"\ufeff{text}",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "markers": lambda text: f"# Ours\n---\n{text}...\n",
    "a last marker": lambda text: f"{text}---\n# Nothing more\n",
    "YAML 1.1": lambda text: f"%YAML 1.1\n---\n{text}",
    "comments": lambda text: text.replace("}\n", "}  # Why: «so» \t\n\n"),
    "indented": lambda text: "".join(f"  {line}" for line in text.splitlines(True)),
    "no last line end": str.rstrip,
    "anchors": with_anchors,
    "JSON": as_json,
    "JSON with tabs": lambda text: as_json(text, indent="\t"),
}


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
def test_a_file_is_the_same_graph_however_it_was_saved(way):
    for text in (SAMPLE, *map(template, templates())):
        assert compile_workflow(WAYS_OF_SAVING[way](text)) == compile_workflow(text)


def test_values_are_read_as_people_mean_them():
    text = SAMPLE.replace("{name: release}", "{name: 2026-01-02, version: 1.0, description: }")
    escaped = as_json(SAMPLE.replace("✓", "🚀"))

    assert compile_workflow(text).name == "2026-01-02"
    assert compile_workflow(escaped).nodes["tell"].config.comment.endswith("🚀")


def test_the_command_line_reads_other_encodings_with_no_server(new_stack, tmp_path):
    offline = new_stack()
    text = offline.cli("workflow", "template").stdout
    (tmp_path / "saved.yaml").write_text(text, "utf-16", newline="\r\n")

    graph = offline.cli("workflow", "check", tmp_path / "saved.yaml", "--json").json()

    assert graph == compile_workflow(text).as_json()
    assert {"from": "signoff", "on": "rejected", "to": "retry"} in graph["edges"]
    assert "`ticket`" in offline.cli("workflow", "template", "tickets").complaint
    assert not offline.home.exists()


def doubling(first, *, times, around="[{0}, {0}]"):
    lines = (f"a{n}: &a{n} {around.format(f'*a{n - 1}')}\n" for n in range(1, times))
    return f"a0: &a0 {first}\n{''.join(lines)}"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: " + "[" * 5000, "nested"),
        (doubling("[x]", times=30, around="[{0}]"), "nested"),
        (doubling("[x, x]", times=60), "values"),
        (doubling("x" * 100_000, times=8), "characters"),
        ("a: &a [*a]", "values"),
        ("#" * 300_000, "characters"),
        (f"{SAMPLE}---\n{SAMPLE}", "second document"),
    ],
    ids=["deep", "deep by alias", "aliases", "long by alias", "endless", "long", "two"],
)
def test_a_file_past_a_limit_is_refused(text, said):
    with pytest.raises(BadFile, match=said):
        compile_workflow(text)
