"""The canvas's edits give the data that was meant, and leave the rest of the text alone."""

import random
import re
from copy import deepcopy

import pytest

from apps.core.errors import Invalid
from apps.workflows.language import source
from apps.workflows.language.compiler import compile_workflow, draft
from apps.workflows.language.editing import apply
from apps.workflows.language.links import leads_of
from apps.workflows.language.source import Source
from apps.workflows.language.splicing import rewrite
from tests.support.agents import ONLY_TEST

LIVED_IN = """\
--- # c1
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: 'lived-in'}   # c2
triggers:
- {id: go, kind: manual}  # c3
spec:
  groups:
    greet:  # c4
      steps:
        - id: hello
          type: action
          description:
          config: &remark
            action: ticket.comment  # c5
            comment: "Hello # no comment"
  steps:
    # c6
    - {id: start, type: trigger, config: {triggerId: go}, next: count}

    - id: count  # c7
      type: action
      config: {action: data.set,  # c8
               values: {n: 1, 'on': yes}}
      next:
      - check  # c9
      branches: &trouble {blocked: tell}
    - id: check
      type: condition
      config: {expression: nodes.count.output.n > 0}
      branches:
        # c10
        true: wait  # c11
        false: end
    - id: wait
      type: gate
      gateConfig: {gateType: approval, timeoutSeconds: 5, onTimeout: "branch:tell"}
      next: [call]
    - {id: call, type: group, config: {ref: greet}, branches: *trouble}
    - id: tell
      type: action
      config:
        <<: *remark
        comment: |  # c12
          nodes.count is {{ nodes.count.output.n }},
          # and {{ has(nodes.count) ? "nodes.count" : "" }}
# c13
"""
SAVED_AS = [LIVED_IN, "\ufeff" + LIVED_IN.replace("\n", "\r\n"), LIVED_IN.removesuffix("\n# c13\n")]
VALUES = [1, 2.5, True, None, "", "no", "a: b # c", "{{ run.id }}", "é😀\x85", "one\n two\n", "1e3"]
VALUES += [[], {}, ["a", {"b": [1]}], {"a b": {"text": "one\ntwo"}}]


def comments_in(text):
    return sorted(re.findall(r"# c\d+", text))


def edited(text, *edits):
    for edit in edits:
        text, _ = apply(text, edit)
    return text


def holders_in(data):
    if isinstance(data, dict | list):
        yield data
        for each in data.values() if isinstance(data, dict) else data:
            yield from holders_in(each)


def disturb(data, chance):
    holder, value = chance.choice(list(holders_in(data))), deepcopy(chance.choice(VALUES))
    keys = list(holder) if isinstance(holder, dict) else range(len(holder))
    match chance.choice(["add", "change", "remove"]) if keys else "add":
        case "add" if isinstance(holder, list):
            holder.insert(chance.randint(0, len(holder)), value)
        case "add":
            holder[chance.choice(["new", "yes", "a: b"])] = value
        case "change":
            holder[chance.choice(keys)] = value
        case "remove":
            del holder[chance.choice(keys)]


@pytest.mark.parametrize("seed", range(12))
def test_any_change_to_the_data_is_written_and_no_comment_is_lost(seed):
    chance, text = random.Random(seed), SAVED_AS[seed % 3]
    comments, data = comments_in(text), Source(text).data
    for _ in range(5):
        wanted = deepcopy(data)
        disturb(wanted, chance)
        disturb(wanted, chance)

        text = rewrite(text, data, wanted)

        data = Source(text).data
        assert data == wanted
        assert comments_in(text) == comments
        assert text.count("\r\n") in (0, text.count("\n"))


@pytest.mark.parametrize("seed", range(6))
def test_random_edits_on_the_canvas_do_what_they_say(seed):
    chance, text = random.Random(seed), SAVED_AS[seed % 3]
    comments, nodes = comments_in(text), draft(text)[0].nodes
    for turn in range(5):
        node, other = chance.sample([each for each in nodes.values() if not each.group], 2)
        outcome = chance.choice(node.outcomes)
        edit = chance.choice(
            [
                {"do": "add", "key": outcome, "value": chance.choice(["loop", "timer", "pr.open"])},
                {"do": "lead", "key": outcome, "to": [other.name]},
                {"do": "rename", "value": f"step-{turn}"},
                {"do": "remove"},
            ]
        )

        text, subject = apply(text, {"id": node.id, **edit})

        before, (graph, read) = nodes, draft(text)
        nodes = graph.nodes
        if edit["do"] in ("add", "lead"):
            assert leads_of(nodes[node.id])[outcome] == edit.get("to", [subject])
        assert (node.id in nodes) == (edit["do"] in ("add", "lead"))
        assert len(nodes) - len(before) == {"add": 1, "remove": -1}.get(edit["do"], 0)
        assert not any("There is no step" in m.message for m in read.mistakes if "count" in nodes)
        assert comments_in(text) == comments


@pytest.mark.parametrize("text", SAVED_AS, ids=["plain", "from Windows", "with no last newline"])
def test_an_edit_changes_only_what_it_concerns(text):
    renamed = edited(text, {"do": "rename", "id": "tell", "value": "report"})
    assert renamed == text.replace("tell", "report")

    limit = {"do": "set", "id": "wait", "key": "quorum"}
    assert edited(text, limit | {"value": 2}) == text.replace('tell"}', 'tell", quorum: 2}')
    assert edited(text, limit | {"value": 2}, limit) == text

    add = {"do": "add", "id": "count", "key": "set", "value": "join"}
    assert edited(text, add, {"do": "remove", "id": "join"}) == text


def test_references_follow_a_new_name():
    text = edited(
        LIVED_IN,
        {"do": "rename", "id": "count", "value": "add-up"},
        {"do": "rename", "what": "group", "id": "greet", "value": "welcome"},
        {"do": "rename", "what": "trigger", "id": "go", "value": "by_hand"},
    )

    assert compile_workflow(text).nodes["tell"].settings["comment"] == (
        'nodes.count is {{ nodes["add-up"].output.n }},\n'
        '# and {{ ("add-up" in nodes) ? "nodes.count" : "" }}\n'
    )
    assert "    welcome:  # c4\n" in text


def test_a_step_that_shares_an_anchor_is_changed_alone():
    text = edited(LIVED_IN, {"do": "lead", "id": "count", "key": "blocked", "to": ["fail"]})

    nodes = compile_workflow(text).nodes
    assert [leads_of(nodes[name])["blocked"] for name in ("count", "call")] == [["fail"], ["tell"]]


def test_a_new_step_is_written_as_a_person_would():
    before = source.template("ticket")
    text = edited(
        before,
        {"do": "add", "id": "review", "key": "passed", "value": "ticket.comment"},
        {"do": "set", "id": "comment", "key": "comment", "value": "Reviewed.\nOn we go."},
    )

    assert (
        "    - id: comment\n      type: action\n      config:\n        action: ticket.comment\n"
        "        comment: |-\n          Reviewed.\n          On we go.\n      next: [open_pr]\n"
    ) in text
    assert edited(text, {"do": "remove", "id": "comment"}) == before


def test_a_group_is_added_filled_and_called():
    text = edited(
        source.template("ticket"),
        {"do": "add", "what": "group"},
        {"do": "add", "id": "group/first", "key": "set", "value": "timer"},
        {"do": "set", "id": "group/timer", "key": "durationSeconds", "value": 5},
        {"do": "add", "id": "plan", "key": "passed", "value": "group"},
    )

    assert compile_workflow(text).nodes["group"].edges == {"done": ("implement",)}
    assert "  groups:\n    group:\n      steps:\n        - id: first\n" in text


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"do": "rename", "id": "tell", "value": "wait"}, "The name wait is taken"),
        ({"do": "rename", "id": "tell", "value": "a b"}, "`a b` is no name"),
        ({"do": "lead", "id": "wait", "key": "aproved", "to": ["end"]}, "mean `approved`"),
        ({"do": "add", "value": "pr.opn"}, "mean `pr.open`"),
        ({"do": "remove", "id": "greet/hello"}, "the only step"),
        ({"do": "remove", "what": "trigger", "id": "go"}, "needs a trigger"),
        ({"do": "remove", "what": "workflow"}, "cannot remove a workflow"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(edit, said):
    with pytest.raises(Invalid, match=said):
        apply(LIVED_IN, edit)


def test_adding_or_removing_a_step_turns_no_failure_into_a_success():
    told = edited(ONLY_TEST, {"do": "add", "id": "test", "key": "failed", "value": "ticket.close"})
    added = list(compile_workflow(told).nodes.values())[-1]
    removed = compile_workflow(edited(told, {"do": "remove", "id": added.id}))

    assert leads_of(added) == {"closed": ["fail"]}
    assert leads_of(removed.nodes["test"]) == {"failed": ["fail"]}
