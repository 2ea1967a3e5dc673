"""What does not show, or reorders what does, could make a person sign off something unseen."""

import re

# Controls, marks of direction, spaces of no width, and tags, which only a model can read.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\U000e0000-\U000e007f]"
)


def spelt_out(text: str, form: str = "<U+{:04X}>") -> str:
    return _UNSEEN.sub(lambda found: form.format(ord(found[0])), text)
