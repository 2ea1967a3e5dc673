"""Block Kit as Slack's own SDK checks it, and as a person sees it."""

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block

MAX_BLOCKS = 50
MAX_TEXT = 3000


def elements_of(part, kind):
    if isinstance(part, dict):
        found = [part] if part.get("type") == kind else []
        return found + elements_of(list(part.values()), kind)
    if isinstance(part, list):
        return [found for each in part for found in elements_of(each, kind)]
    return []


def mistakes_in(blocks):
    mistakes = ["Too many blocks"] * (len(blocks) > MAX_BLOCKS)
    for block in blocks:
        try:
            Block.parse(block).to_dict()
        except (SlackObjectFormationError, AttributeError, TypeError) as error:
            mistakes.append(f"{error!r} in {block}")
    texts = [each["text"] for kind in ("text", "plain_text") for each in elements_of(blocks, kind)]
    return mistakes + [f"A text of {len(t)}" for t in texts if not 1 <= len(t) <= MAX_TEXT]


def words_of(message):
    return "\n".join(each["text"] for each in elements_of(message["blocks"], "text"))


def links_of(message):
    return [each["url"] for each in elements_of(message["blocks"], "link")]


def buttons_of(message):
    return [each["text"]["text"] for each in elements_of(message["blocks"], "button")]
