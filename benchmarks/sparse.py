"""The tokens that sparse mode saves: one scripted ticket, on `implementer` with and without it.

Every request that reaches the model is counted whole, as the JSON of its messages and tools.
`TOKENIZER` names a folder that holds a GPT-2 style `vocab.json` and `merges.txt`. Without one,
bytes are counted. The script is the same either way, so this says nothing of the work's quality.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from benchmarks.stack import Stack, running
from rensei.demo import model, sample, ticket

WORKFLOW = """
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: one-step}
triggers: [{id: by_hand, kind: manual}]
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: by_hand}, next: [work]}
    - {id: work, type: action, config: {action: agent.invoke, card: CARD}}
"""


def counter() -> tuple[str, Callable[[str], int]]:
    if not (folder := os.environ.get("TOKENIZER")):
        return "bytes", lambda text: len(text.encode())
    from tiktoken import Encoding
    from tiktoken.load import data_gym_to_mergeable_bpe_ranks
    from tiktoken_ext.openai_public import r50k_pat_str

    ranks = data_gym_to_mergeable_bpe_ranks(f"{folder}/merges.txt", f"{folder}/vocab.json")
    encoding = Encoding("given", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={})
    return "tokens", lambda text: len(encoding.encode(text))


def requests_of(stack: Stack, card: str) -> list[str]:
    repository, workflow = sample.create(stack.folder / "samples"), stack.folder / "workflow.yaml"
    workflow.write_text(WORKFLOW.replace("CARD", card))
    flags = ["--repo", str(repository), "--test", sample.TEST_COMMAND, "--workflow", str(workflow)]
    with (
        patch.object(model, "_completion", wraps=model._completion) as asked,
        model.serving(ticket.script_for, seconds_a_turn=0) as url,
    ):
        stack.rensei(
            "run", "Count the last page", *flags, "--model", "local:scripted", "--base-url", url
        )
    bodies = (call.args[0] for call in asked.call_args_list)
    return [json.dumps([body["messages"], body["tools"]], ensure_ascii=False) for body in bodies]


def publish_the_sparse_card(stack: Stack) -> None:
    card = Path(stack.folder, "configuration/cards/sparse.yaml")
    card.parent.mkdir(parents=True)
    card.write_text("extends: implementer\nsparse: true\n")
    stack.rensei("apply", str(card.parents[1]))


def main() -> int:
    unit, count = counter()
    with running() as stack:
        stack.environment["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"
        publish_the_sparse_card(stack)
        usual, sparse = requests_of(stack, "implementer"), requests_of(stack, "sparse")
    baseline, ours = sum(map(count, usual)), sum(map(count, sparse))
    if unit == "bytes":
        print("TOKENIZER is not set, so these are bytes and not tokens.")
    print(f"usual: {baseline:,} {unit} in {len(usual)} requests; sparse: {ours:,} in {len(sparse)}")
    met = len(usual) == len(sparse) and ours < baseline
    figures = {"name": "sparse", "ours": ours, "baseline": baseline, "unit": unit, "met": met}
    print(json.dumps(figures | {"saved": round(1 - ours / baseline, 3)}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
