"""A small shop's repository, and a native agent that makes given calls in it."""

from contextlib import closing

from apps.runner.tools.registry import WORK_TREE_TOOLS
from tests.support.agents import implement, workflow
from tests.support.servers import Model

CART = """\
from shop.prices import price_of


class Cart:
    def total(self):
        return sum(price_of(item) for item in self.items)

    def empty(self):
        self.items = []
"""
PRICES = """\
def price_of(item):
    return item.cents
def tax_on(cents):
    return cents // 5
"""
SHOP = {
    "shop/__init__.py": "",
    "shop/cart.py": CART,
    "shop/prices.py": PRICES,
    "shop/report.py": "from . import prices\n\n# price_of is only mentioned here\n",
    "tests/test_prices.py": (
        "from shop import prices\n\n\ndef test_free():\n    assert prices.price_of(FREE) == 0\n"
    ),
    "web/view.ts": "import { money } from './money.js';\n\nexport const view = () => money(1);\n",
    "web/money.ts": "export function money(cents: number) {\n  return cents / 100;\n}\n",
    "private/merger.py": (
        "from shop.prices import price_of\n\n\ndef buy_initech():\n    return price_of(INITECH)\n"
    ),
}
KEEP_OUT = """@id("keep-out") forbid (principal, action == Action::"file.read", resource)
              when { resource.path like "private/*" };"""


def with_card(team, **card):
    """A workflow of one step, on a new card."""
    team.post("cards", name="worker", work_type="development", system_prompt="Work.", **card)
    return workflow(implement(card="worker"))


def play(team, repo, calls, *, more_tools=(), **order):
    """The run, and what each call gave, by the call's label."""
    steps = with_card(team, tools=[*WORK_TREE_TOOLS, *more_tools])
    with closing(Model()) as model:
        model.script = list(calls.values())
        run = team.run(repo, model=model.choice(), workflow=steps, **order)
    said = [each["text"] for each in run.activity() if each["kind"] in ("tool_result", "error")]
    assert len(said) == len(calls) + 1, said
    return run, dict(zip(calls, said, strict=False))


def call(tool, path=None, **arguments):
    return tool, arguments | ({"path": path} if path else {})


def shell(command):
    return call("run_command", command=command)


def diff_of(run):
    return run.team.get(f"runs/{run.id}/diff")["text"]
