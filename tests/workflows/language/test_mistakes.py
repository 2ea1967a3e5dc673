import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.workflows.language import compiler, source
from apps.workflows.language.compiler import compile_workflow, graph_of
from apps.workflows.language.mistakes import BadFile
from tests.support.agents import ESCALATE, gate, workflow
from tests.workflows.building import keep, say, then
from tests.workflows.language.sample import SAMPLE

HEAD = "nodes.implement.output.head_sha"
NOT_OF_A_FILE = ("unknown_template", "unknown_trigger")

# The code, what is replaced and by what, the text that is pointed at, and some of the advice.
SLIPS = [
    ("not_yaml", "kind: WorkflowDefinition", "kind: a: b", ": b", "indent"),
    ("not_yaml", "name: release", "name: !!python/name:os.system x", "!!python", "Quote"),
    ("not_yaml", "    - id: big", "\t- id: big", "\t", "not tabs"),
    ("not_yaml", "      type: group", "\xa0     type: group", "", "spaces"),
    ("not_yaml", "name: release", "name: re\0lease", "\0", "UTF-8"),
    ("unquoted_expression", f'"{{{{ {HEAD} }}}}"', f"{{{{ {HEAD} }}}}", "{{ nodes", "quotes"),
    ("duplicate_key", "quorum: 2", "quorum: 2, quorum: 3", "quorum: 3", "line 19"),
    (
        "duplicate_id",
        "  groups:",
        "    - {id: tell, type: loop}\n  groups:",
        "tell, type: l",
        "Rename",
    ),
    (
        "duplicate_branch",
        "failed: retry}",
        "failed: retry}\n      next: both",
        "both\n",
        "Keep one",
    ),
    ("unknown_key", "maxRetries", "max_retries", "max_retries", "`maxRetries`"),
    ("unknown_key", "      branches: {yes", "      branchs: {yes", "branchs", "`branches`"),
    ("unknown_key", "{name: release}", "{nmae: release}", "nmae", "`name`"),
    ("missing_key", "card: implementer, ", "", 'config: {action: "rensei', "Add it"),
    ("missing_key", "timeoutMs: 60000, ", "", "{gateType: approval", "timeoutSeconds"),
    ("invalid_value", "maxRetries: 2", "maxRetries: -1", "-1", "Correct"),
    ("invalid_value", "type: loop", "type: lopo", "lopo", "`loop`"),
    ("invalid_value", "0 2 * * *", "0 25 * * *", '"0 25', "minute, hour"),
    ("invalid_value", "Asia/Tokyo", "Asia/Tokio", "Asia/Tokio", "Asia/Tokyo"),
    ("unknown_verb", "repo.test", "repo.tests", "repo.tests", "`repo.test`"),
    ("unknown_gate", "gateType: join", "gateType: jion", "jion", "`join`"),
    ("unknown_plugin", "plugin: rensei@1", "plugin: acme@1", "acme@1", "Install"),
    ("wrong_version", "plugin: rensei@1", "plugin: rensei@2", "rensei@2", "rensei@1"),
    ("wrong_version", "rensei@1:agent", "rensei@3:agent", '"rensei@3', "Pin @1"),
    ("unknown_ref", "project.repo", "project.repos", "project.repos", "`project.repo`"),
    ("unknown_group", "ref: greet", "ref: great", "great", "`greet`"),
    ("unknown_step", "passed: both", "passed: bothh", "bothh", "`both`"),
    ("unknown_step", "[test, lint]", "[test, lnt]", "lnt", "`lint`"),
    ("unknown_step", "nodes.implement", "nodes.implemnt", '"{{ nodes.implemnt', "`implement`"),
    ("unknown_outcome", "passed: both", "pased: both", "pased", "`passed`"),
    (
        "unknown_outcome",
        "[passed]}\n      branches: {passed",
        "[past]}\n      branches: {past",
        "past:",
        "passed",
    ),
    ("bad_trigger", "triggerId: nightly", "triggerId: asked", "asked}, next: [imp", "a list"),
    ("missing_branch", ", no: implement", "", "{yes: ask}", "`end`"),
    ("missing_branch", ", default: fail", "", "branches: {passed: ship", "`default`"),
    ("missing_branch", "again: implement", "exhausted: tell", "retry, type", "again"),
    ("unreachable", ', onTimeout: "branch:tell"', "", "tell, type", "Link it"),
    ("endless_cycle", "failed: retry", "failed: implement, blocked: retry", "", "loop"),
    ("endless_cycle", "again: implement", "again: implement, exhausted: implement", "", "loop"),
    (
        "endless_cycle",
        "steps:\n        -",
        "steps:\n        - {id: a, type: group, config: {ref: greet}, next: words}\n        -",
        "greet}",
        "loop",
    ),
    (
        "missing_join",
        "type: gate, gateConfig: {gateType: join}",
        "type: gate, gateConfig: {gateType: timer, durationSeconds: 1}",
        "",
        "`join`",
    ),
    (
        "missing_join",
        "make lint}, next: [both]",
        "make lint}, branches: {failed: both}",
        "lint, type",
        "both",
    ),
    ("crossed_branch", "no: implement", "no: lint", "lint, type", "implement"),
    ("missing_step", "action: ticket.comment", "action: pr.merge", "tell, type", "before it"),
    ("bad_expression", "size > 3", "size >", '"{{ trigger', "operators"),
    ("bad_expression", "size > 3 }}", "size > 3 }", '"{{ trigger', "Close it"),
    ("unknown_name", "{{ item }}", "{{ itme }}", '"{{ itme', "`item`"),
    ("unknown_field", "head_sha", "headSha", '"{{ nodes.implement', "`head_sha`"),
    ("unknown_field", "inputs.region", "inputs.regoin", '"Hi', "`region`"),
    ("not_upstream", HEAD, "nodes.how.output.summary", '"{{ nodes.how', "leads here"),
    ("not_upstream", HEAD, "nodes.ask.output.head_sha", '"{{ nodes.ask', "has(nodes.ask)"),
    ("not_upstream", HEAD, "string(trigger.data.size)", '"{{ string', "has(trigger.data.size)"),
    ("wrong_type", HEAD, "trigger.data.ticket.number", '"{{ trigger.data.ticket', "a string"),
    ("wrong_type", "size > 3", "size > 'big'", '"{{ trigger', "int()"),
    ("wrong_type", "size > 3", "size", '"{{ trigger', "a boolean"),
    ("wrong_type", "{{ item }}", "{{ index }}", '{region: "{{ index', "a string"),
    ("wrong_type", "said: {type: string", "said: {type: integer", '"{{ nodes.words', "an integer"),
    ("fixed_setting", "make lint", '"lint {{ trigger.data.ticket.title }}"', '"lint {{', "`env`"),
]


def mistakes_in(text):
    with pytest.raises(BadFile) as raised:
        compile_workflow(text)
    return raised.value.mistakes


@pytest.mark.parametrize(("code", "old", "new", "pointed_at", "advice"), SLIPS)
def test_a_slip_is_named_with_its_place_and_a_suggestion(code, old, new, pointed_at, advice):
    text = SAMPLE.replace(old, new, 1)

    mistake = [each for each in mistakes_in(text) if each.code == code][-1]

    assert text.splitlines(True)[mistake.line - 1][mistake.column - 1 :].startswith(pointed_at)
    assert advice in mistake.suggestion


def test_every_code_has_a_test():
    written = "".join(path.read_text() for path in Path(compiler.__file__).parent.glob("*.py"))
    prefixes = "not|unknown|duplicate|missing|wrong|bad|endless|crossed|fixed|unquoted"
    codes = set(re.findall(rf'"((?:{prefixes})_[a-z_]+)"', written))

    assert codes - {slip[0] for slip in SLIPS} <= {"not_a_workflow", *NOT_OF_A_FILE}
    assert mistakes_in("[]")[0].code == "not_a_workflow"


def test_all_mistakes_come_at_once_and_none_brings_others_with_it():
    slips = {
        "{name: release}": "{nmae: release}",
        "quorum: 2": "quorum: 0",
        "card: implementer": "crad: implementer",
        "head_sha": "sha",
        "passed: both": "passed: bothh",
        "repo.run": "repo.rnu",
        "type: loop": "type: lopo",
        "{{ item }}": "{{ index }}",
    }
    text = SAMPLE
    for old, new in slips.items():
        text = text.replace(old, new)

    lines = [mistake.line for mistake in mistakes_in(text)]

    assert lines == [SAMPLE[: SAMPLE.index(old)].count("\n") + 1 for old in slips]


def test_the_public_spellings_mean_what_ours_do():
    graph = compile_workflow(SAMPLE)

    assert graph.nodes["implement"].kind == "agent.invoke"
    assert graph.nodes["big"].edges == {"yes": ("ask",), "no": ("implement",)}
    assert graph.nodes["ask"].edges["timeout"] == ("tell",)
    for old, new in [
        ("rensei@1:agent.invoke", "agent@1:invoke"),
        ("rensei@1:agent.invoke", "agent@1:agent.invoke"),
        ("{yes: ask, no: implement}", "{true: ask, false: implement}"),
        ("  - plugin: rensei@1", '  - {plugin: agent, version: "^1.2"}\n  - repo'),
    ]:
        assert compile_workflow(SAMPLE.replace(old, new)) == graph


def test_a_stored_workflow_still_has_its_graph_when_a_later_check_would_refuse_it():
    text = SAMPLE.replace(HEAD, "nodes.ask.output.head_sha")

    assert mistakes_in(text)
    assert graph_of(text).nodes.keys() == compile_workflow(SAMPLE).nodes.keys()


@pytest.mark.parametrize("name", source.templates())
def test_each_template_compiles(name):
    assert compile_workflow(source.template(name)).name == name


WORDS = st.sampled_from([*sorted(set(re.findall(r"[\w.@$]+", SAMPLE))), "[]", "{}", "~", "1.5"])


@settings(max_examples=150)
@given(st.integers(0, len(SAMPLE)), st.integers(0, 30), st.text("\n\t :-{}[]&*!|'#?a1") | WORDS)
def test_any_edit_compiles_or_is_refused_with_a_line(start, length, inserted):
    compiles_or_is_refused(SAMPLE[:start] + inserted + SAMPLE[start + length :])


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(list(re.finditer(r"[\w.@$]+", SAMPLE))), WORDS), max_size=3)
)
def test_any_words_in_the_wrong_place_compile_or_are_refused_with_a_line(swaps):
    text = SAMPLE
    for match, word in sorted(swaps, key=lambda swap: -swap[0].start()):
        text = text[: match.start()] + word + text[match.end() :]
    compiles_or_is_refused(text)


def compiles_or_is_refused(text):
    mistakes = []
    try:
        graph = compile_workflow(text)
    except BadFile as refusal:
        mistakes = refusal.mistakes
    else:
        assert all(set(node.targets()) <= set(graph.nodes) for node in graph.nodes.values())
    assert all(1 <= each.line <= text.count("\n") + 1 and each.suggestion for each in mistakes)


def parallel(*aside):
    return workflow(then(keep("part"), "one", "other"), aside=[gate("both", "join"), *aside])


def test_no_join_lets_a_run_go_on_without_one_of_its_branches():
    asking = gate("other", "approval")
    forgotten = parallel(say("one", posted="both"), asking)
    two_joins = parallel(
        say("one", posted="both", blocked="sorry"),
        asking | {"branches": {"approved": "both", "rejected": "sorry"}},
        gate("sorry", "join"),
    )

    assert "all meet at both" in mistakes_in(forgotten)[0].message
    assert "meet at both alone" in mistakes_in(two_joins)[0].message


def test_a_way_out_of_parallel_branches_may_have_its_own_and_an_escalation_can_be_read():
    told = "{{ has(nodes.escalate) ? nodes.escalate.output.summary : 'Nothing' }}"
    graph = compile_workflow(
        parallel(
            *(say(name, posted="both", blocked="sorry") for name in ("one", "other")),
            then(say("sorry", told, blocked="escalate"), "mail", "page"),
            *(say(name, posted="told") for name in ("mail", "page")),
            then(gate("told", "join"), "last"),
            say("last"),
            ESCALATE,
        )
    )

    assert [fork.join for fork in graph.forks.values()] == ["both", "told"]


def test_types_and_links_that_multiply_are_cut_short():
    def holding(n):
        return keep(f"s{n}", **{key: [[f"{{{{ nodes.s{n - 1}.output }}}}"]] for key in "abcdef"})

    names = [f"s{n}" for n in range(60)]
    dense = [then(keep(name), *names[:20]) for name in names]

    assert compile_workflow(workflow(keep("s0"), *map(holding, range(1, 60))))
    assert "1,000 links" in mistakes_in(workflow(*dense))[0].message
