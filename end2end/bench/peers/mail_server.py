"""mail_server.py PORT SMTP_PORT IMAP_PORT PASSWORD: the least that the Python MCP SDK needs to offer the same
tool. It keeps its connections, checks no key and keeps no record."""

import imaplib
import smtplib
import sys
import tempfile
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import make_msgid
from functools import cache
from typing import Any

from mcp.server.mcpserver import MCPServer

PORT, SMTP_PORT, IMAP_PORT = (int(port) for port in sys.argv[1:4])
server = MCPServer("mail", log_level="WARNING")


@cache
def smtp() -> smtplib.SMTP:
    return smtplib.SMTP("127.0.0.1", SMTP_PORT, local_hostname="localhost")


@cache
def imap() -> imaplib.IMAP4:
    session = imaplib.IMAP4("127.0.0.1", IMAP_PORT)
    session.login("ann", sys.argv[4])
    return session


def fetch(uids: str, section: str) -> list[EmailMessage]:
    parts = imap().uid("FETCH", uids, f"(FLAGS RFC822.SIZE BODY.PEEK[{section}])")[1]
    return [message_from_bytes(part[1], policy=policy.default) for part in parts if isinstance(part, tuple)]


def summary(message: EmailMessage) -> dict[str, str]:
    return {name: str(message[name]) for name in ("from", "to", "subject", "date")}


def send(to: list[str], subject: str, body: str) -> dict[str, Any]:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "agents@corp.test", to, subject
    message["Message-ID"] = make_msgid(domain="corp.test")
    message.set_content(body)
    smtp().send_message(message)
    return {"message_id": message["Message-ID"]}


def read(uid: int) -> dict[str, Any]:
    [message] = fetch(str(uid), "")
    names = []
    for attachment in message.iter_attachments():
        with tempfile.TemporaryFile() as file:
            file.write(attachment.get_content())
        names.append(attachment.get_filename())
    return {**summary(message), "text": (message.get_body() or message).get_content(), "attachments": names}


@server.tool()
async def mail(action: str, to: list[str] | None = None, subject: str = "", body: str = "", uid: int = 0) -> dict[str, Any]:
    if action == "send":
        return send(to or [], subject, body)
    imap().select("INBOX", readonly=True)
    if action == "read":
        return read(uid)
    newest = imap().uid("SEARCH", f'SUBJECT "{subject}"' if subject else "ALL")[1][0].decode().split()[-20:]
    return {"messages": [summary(found) for found in fetch(",".join(newest), "HEADER.FIELDS (FROM TO SUBJECT DATE)")]}


server.run("streamable-http", port=PORT, json_response=True, stateless_http=True)
