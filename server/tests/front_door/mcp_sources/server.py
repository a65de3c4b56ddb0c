"""server.py FOLDER http|stdio legacy|modern: an MCP server that misbehaves on request.

It speaks only its own era, and notes every message in FOLDER/log. Files in FOLDER steer it:
`port` (listen here), `description` (of `look`), `extra` (more tools, as JSON), `hang` and `loop` (spoil the list),
`broken` (do not start), `stubborn` (outlive the input), `forget` (drop all sessions, once), `token` (the bearer token).
"""

import json
import os
import select
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Send = Callable[[Json], None]

FOLDER, CHANNEL, MODERN = Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "modern"
VERSION = "2026-07-28" if MODERN else "2025-06-18"
CAPABILITIES = {"tools": {"listChanged": True}}
INFO = {"name": "scripted", "version": "1"}
listeners: list[Send] = []
sessions: set[str] = set()
postponed: list[Json] = []


class Spoil(Exception):
    """The transport is to fail in this way."""


def steer(name: str) -> str | None:
    return (FOLDER / name).read_text() if (FOLDER / name).exists() else None


def note(entry: Json) -> None:
    with (FOLDER / "log").open("ab", buffering=0) as log:
        log.write(json.dumps(entry).encode() + b"\n")


def tools() -> list[Json]:
    properties = {"then": {"type": "string"}, "zone": {"type": "string", "x-mcp-header": "Zone"},
                  "count": {"type": "integer", "minimum": 1}, "result": {}}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    read = {"inputSchema": schema, "annotations": {"readOnlyHint": True}}
    return [{"name": "look", "description": steer("description") or "Looks.", **read},
            {"name": "pay", "description": "Pays.", "inputSchema": schema},
            {"name": "peek", **read}, *json.loads(steer("extra") or "[]")]


def page(cursor: str | None) -> Json:
    while steer("hang") is not None:
        time.sleep(0.05)
    start = 0 if cursor is None else 1 + len(cursor)  # The empty cursor is a valid one.
    more = start + 1 < len(tools())
    following = {"nextCursor": "" if steer("loop") is not None else "x" * start} if more else {}
    return {"tools": tools()[start:start + 1], **following}


def call(params: Json, send: Send, is_gone: Callable[[], bool]) -> Json:
    arguments = params["arguments"]
    match arguments.get("then"):
        case None:
            plain = {"content": [{"type": "text", "text": "ok"}], "structuredContent": arguments}
            result: Json = arguments.get("result", plain)
            return result
        case "count":
            for step in (1, 2, 3):
                progress = {"progressToken": params["_meta"]["progressToken"], "progress": step, "total": 3}
                send({"method": "notifications/progress", "params": {**progress, "message": f"step {step}"}})
        case "wait":
            while not is_gone():
                time.sleep(0.02)
            note({"method": "hung up"})
        case "NaN":
            return {"content": [], "structuredContent": {"mean": float("nan")}}
        case "half an emoji":
            return {"content": [{"type": "text", "text": chr(0xD83D)}]}
        case "ask":
            send({"id": "q", "method": "sampling/createMessage", "params": {}})
        case "announce":
            for listener in listeners:
                listener({"method": "notifications/tools/list_changed"})
        case "inspect":
            kept = [subprocess.Popen(["/bin/sleep", "600"], start_new_session=leaves).pid for leaves in (False, True)]
            orphan = subprocess.check_output(["/bin/sh", "-c", "/bin/sleep 600 >&- & echo $!"], start_new_session=True)
            return {"content": [], "structuredContent": {
                "processes": [os.getppid(), os.getpid(), *kept, int(orphan)],
                "environment": Path("/proc/self/environ").read_text().split("\0")[:-1],
                "streams": len({os.fstat(stream).st_ino for stream in (0, 1, 2)}),
                "limits": " ".join(Path("/proc/self/limits").read_text().split())}}
        case way:
            raise Spoil(way)
    return {"content": [{"type": "text", "text": "ok"}]}


def answer(message: Json, send: Send, is_gone: Callable[[], bool]) -> Json:
    params, reply = message.get("params", {}), {"id": message["id"]}
    is_modern = params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion") == "2026-07-28"
    match message["method"] if is_modern == MODERN else None:
        case "initialize":
            return {**reply, "result": {"protocolVersion": VERSION, "capabilities": CAPABILITIES, "serverInfo": INFO}}
        case "server/discover":
            meta = {"io.modelcontextprotocol/serverInfo": INFO}
            return {**reply, "result": {"supportedVersions": [VERSION], "capabilities": CAPABILITIES, "_meta": meta}}
        case "subscriptions/listen":
            listen(send)
        case "tools/list":
            return {**reply, "result": page(params.get("cursor"))}
        case "tools/call" if params["arguments"].get("then") == "error":
            return {**reply, "error": {"code": -32603, "message": "The ledger is locked."}}
        case "tools/call":
            return {**reply, "result": call(params, send, is_gone)}
    return {**reply, "error": {"code": -32601, "message": "No such method."}}


def subscribe(send: Send) -> None:
    listeners[:] = [send]
    note({"method": "listening"})


def listen(send: Send) -> None:
    subscribe(send)
    threading.Event().wait()


def encode(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    streaming = False

    def reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, data: bytes) -> None:
        if not self.streaming:
            self.streaming = self.close_connection = True
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        self.wfile.write(data)

    def event(self, message: Json) -> None:
        self.stream(b": comment\r\nevent: message\r\ndata: " + encode(message) + b"\r\n\r\n")

    def do_GET(self) -> None:
        origin = f"http://{self.headers['Host']}"
        if self.path == "/.well-known/oauth-protected-resource/mcp":
            self.reply(200, encode({"resource": f"{origin}/mcp", "authorization_servers": [f"{origin}/id"]}))
        elif self.path == "/.well-known/oauth-authorization-server/id":
            self.reply(200, encode({"issuer": f"{origin}/id", "token_endpoint": f"{origin}/token"}))
        elif MODERN or self.headers["Mcp-Session-Id"] not in sessions:
            self.reply(405 if MODERN else 404)
        elif self.headers["Last-Event-Id"] == "7":
            self.event(postponed.pop())
        else:
            self.stream(b":\n\n")
            listen(self.event)

    def do_DELETE(self) -> None:
        note({"method": "farewell"})
        self.reply(200)

    def do_POST(self) -> None:
        body, token = self.rfile.read(int(self.headers["Content-Length"])), steer("token")
        if self.path == "/token":
            note({"method": "token", "params": body.decode()})
            return self.reply(200, encode({"access_token": token, "token_type": "Bearer", "expires_in": 3600}))
        message = json.loads(body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        note({**message, "headers": headers, "port": self.client_address[1]})
        if message.get("method") == "tools/call" and steer("forget") is not None:
            (FOLDER / "forget").unlink()
            sessions.clear()
        if token and headers.get("authorization") != f"Bearer {token}":
            return self.reply(401, f"Not this: {headers.get('authorization')}".encode())
        opened = {}
        if MODERN and (headers.get("mcp-method"), headers.get("mcp-protocol-version")) != (message["method"], VERSION):
            return self.reply(400, encode({"error": {"code": -32020, "message": "Header mismatch."}}))
        if not MODERN and message.get("method") == "initialize":
            opened = {"Mcp-Session-Id": uuid.uuid4().hex}
            sessions.update(opened.values())
        elif not MODERN and (headers.get("mcp-session-id") not in sessions or headers["mcp-protocol-version"] != VERSION):
            return self.reply(404 if "mcp-session-id" in headers else 400)
        if "method" not in message or "id" not in message:
            return self.reply(202)
        try:
            reply = answer(message, self.event, lambda: bool(select.select([self.connection], [], [], 0)[0]))
        except Spoil as way:
            return self.spoil(str(way), message["id"])
        return self.event(reply) if self.streaming else self.reply(200, encode(reply), opened)

    def spoil(self, way: str, request: int) -> None:
        self.close_connection = True
        if way.isdigit():
            self.reply(int(way), b"<h1>Sorry</h1>", {"Location": "/mcp", "Connection": "close"})
        elif way == "flood":
            self.stream(b"data: " + b"x" * (33 << 20))
        elif way == "postpone":
            postponed.append({"id": request, "result": {"content": [{"type": "text", "text": "late"}]}})
            self.stream(b"id: 7\nretry: 10\ndata:\n\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


def serve_stdio() -> None:
    turn = threading.Lock()

    def send(message: Json) -> None:
        with turn:
            os.write(1, encode(message) + b"\r\n")

    def handle(message: Json) -> None:
        try:
            send(answer(message, send, lambda: False))
        except Spoil as way:
            with turn:
                while str(way) == "flood":
                    os.write(1, b"x" * (1 << 20))
            print("Error: the disk fell out.\n    at somewhere", file=sys.stderr, flush=True)
            os._exit(3)

    note({"method": "started"})
    if steer("broken") is not None:
        sys.exit(f"No licence for {os.environ.get('API_KEY')}")
    print("Welcome! This line is not JSON.", flush=True)
    for line in sys.stdin:
        message = json.loads(line)
        note(message)
        if message.get("method") == "notifications/initialized":
            subscribe(send)
        if "method" in message and "id" in message:
            threading.Thread(target=handle, args=[message], daemon=True).start()
    if steer("stubborn") is not None:
        threading.Event().wait()


if CHANNEL == "stdio":
    serve_stdio()
else:
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(steer("port") or 0)), Handler)
    (FOLDER / "port").write_text(str(server.server_port))
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()
