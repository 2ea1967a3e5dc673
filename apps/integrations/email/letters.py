"""A message as a plain-text mail."""

import textwrap
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from uuid import UUID

from apps.core.text import one_line
from apps.integrations.messages import Message

_SEVEN_BIT = SMTP.clone(cte_type="7bit")


def letter(message: Message, *, key: UUID, subject: str, sender: str, to: str) -> EmailMessage:
    mail = EmailMessage(_SEVEN_BIT)
    mail["From"], mail["To"], mail["Date"] = sender, to, formatdate(usegmt=True)
    # `=?` opens an encoded word, which would be decoded, line breaks and all.
    mail["Subject"] = one_line(subject).replace("=?", "= ?")
    # The same on a second try, so that a mailbox can drop the copy after a lost reply.
    mail["Message-ID"] = f"<{key}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    links = "\n".join(f"{label}: {url}" for label, url in message.links)
    quote = textwrap.indent(message.quoted, "> ", lambda line: True)
    mail.set_content("\n\n".join(filter(None, [message.text, links, quote])))
    return mail
