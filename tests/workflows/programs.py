"""Random programs, as workflows and as plain Python, so that each can check the other.

A program is a list of blocks, through which one number is passed.
"""

from hypothesis import strategies as st

from tests.support.agents import action, gate, step, workflow
from tests.workflows.building import keep, say

LEAVES = st.sampled_from([("say",), ("add",), ("timer",), ("signal",), ("approval",), ("say",)])


def _around(inner):
    body = st.lists(inner, min_size=1, max_size=2)
    return st.one_of(
        st.tuples(st.sampled_from(["if", "switch", "parallel"]), body, body),
        st.tuples(st.sampled_from(["loop", "group", "each", "failing"]), body),
    )


def _depth(block):
    return 1 + max((_depth(each) for body in block[1:] for each in body), default=0)


BLOCKS = st.recursive(LEAVES, _around, max_leaves=5).filter(lambda block: _depth(block) <= 4)
PROGRAMS = st.lists(BLOCKS, min_size=2, max_size=4)


def interpret(program, n, said, path="p"):
    """Returns the number, and adds to `said` each comment that is due."""
    for place, (kind, *bodies) in enumerate(program):
        name = f"{path}_{place}"

        def through(which, value, name=name, bodies=bodies):
            return interpret(bodies[which], value, said, f"{name}{'ab'[which]}")

        match kind:
            case "say":
                said.append(f"{name} {n}")
            case "add":
                n += 1
            case "if" | "switch":
                through(int(n % (2 if kind == "if" else 3) != 0), n)
            case "parallel":
                n = through(0, n) + through(1, n)
            case "loop":
                n = [through(0, n), through(0, n)][-1]
            case "group":
                n = through(0, n)
            case "each":
                n = through(0, n) + 2 * through(0, n + 1)
            case "failing":
                through(0, n)
    return n


class Writer:
    def __init__(self):
        self.groups = {}

    def workflow(self, program):
        steps = []
        first = self.body(program, "trigger.data.n", "p", steps, then="end")
        start = keep("begin") | {"next": first}
        return workflow(start, aside=steps, groups=self.groups, inputs={"n": "integer"})

    def body(self, program, n, path, steps, *, then):
        """Returns its first step. Its last, `PATH_out`, holds the number."""
        names = [*(f"{path}_{place}" for place in range(len(program))), f"{path}_out"]
        for place, (kind, *bodies) in enumerate(program):
            n = self.block(kind, bodies, n, names[place], steps, names[place + 1])
        steps.append(keep(names[-1], n=f"{{{{ {n} }}}}") | {"next": then})
        return names[0]

    def block(self, kind, bodies, n, name, steps, then):
        """Returns the expression for the number after it."""

        def add(each, following=then):
            steps.append(each | {"next": following})

        def inner(which, following):
            return self.body(bodies[which], n, f"{name}{'ab'[which]}", steps, then=following)

        match kind:
            case "say":
                add(say(name, f"{name} {{{{ {n} }}}}"))
            case "add":
                add(keep(name, n=f"{{{{ {n} + 1 }}}}"))
                return f"nodes.{name}.output.n"
            case "timer":
                add(gate(name, "timer", durationSeconds=0.01))
            case "approval":
                add(gate(name, "approval"))
            case "signal":
                add(action(name, "signal.send", signalEventType=name), f"{name}_heard")
                add(gate(f"{name}_heard", "signal", signalEventType=name))
            case "if":
                branches = {"yes": inner(0, then), "no": inner(1, then)}
                steps.append(step(name, "condition", expression=f"{n} % 2 == 0", branches=branches))
            case "switch":
                branches = {"0": inner(0, then), "default": inner(1, then)}
                steps.append(
                    step(name, "condition", mode="switch", expression=f"{n} % 3", branches=branches)
                )
            case "parallel":
                add(keep(name), [inner(0, f"{name}_join"), inner(1, f"{name}_join")])
                add(gate(f"{name}_join", "join"))
                return f"(nodes.{name}a_out.output.n + nodes.{name}b_out.output.n)"
            case _:  # A loop is in a group too, where its count starts afresh with each call.
                return self.group(kind, bodies[0], n, name, steps, then)
        return n

    def group(self, kind, program, n, name, steps, then):
        inside = [keep("begin") | {"next": f"{name}a_0"}]
        last = {"loop": "more", "failing": "fail"}.get(kind, "end")
        self.body(program, "inputs.n", f"{name}a", inside, then=last)
        if kind == "loop":
            branches = {"again": "begin", "exhausted": "end"}
            inside.append(step("more", "loop", maxRetries=1, branches=branches))
        out = {"type": "integer", "value": f"{{{{ nodes.{name}a_out.output.n }}}}"}
        self.groups[name] = {"inputs": {"n": "integer"}, "outputs": {"n": out}, "steps": inside}
        call = step(name, "group", ref=name, inputs={"n": f"{{{{ {n} }}}}"})
        branches = {"done": "fail", "failed": then} if kind == "failing" else {"done": then}
        steps.append(call | {"branches": branches})
        if kind == "each":
            call["config"] |= {"forEach": [0, 1], "inputs": {"n": f"{{{{ {n} + item }}}}"}}
            results = f"nodes.{name}.output.results"
            return f"({results}[0].n + 2 * {results}[1].n)"
        return n if kind == "failing" else f"nodes.{name}.output.n"
