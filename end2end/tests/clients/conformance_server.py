"""The conformance suite's fixtures, on the official Python SDK. Imported as `test` and `json`, they get the names it calls."""

import asyncio
import socket
from typing import Any

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import Tool
from mcp.types import (
    AudioContent,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    TextContent,
    TextResourceContents,
    ToolAnnotations,
)

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
SILENCE = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA=="
IMAGE = ImageContent(data=PIXEL, mime_type="image/png")
RESOURCE = EmbeddedResource(resource=TextResourceContents(uri="test://embedded-resource", mime_type="text/plain", text="A resource."))

RICH_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": {"type": "string"}}}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {"type": "string"}, "email": {"type": "string"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}

rich_tool = Tool.from_function(lambda: "Done.", name="schema_2020_12_tool")
rich_tool.parameters = RICH_SCHEMA
server = MCPServer("fixtures", log_level="CRITICAL", tools=[rich_tool])
fixture = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)


@fixture
def simple_text() -> str:
    return "This is a simple text response for testing."


@fixture
def image_content() -> ContentBlock:
    return IMAGE


@fixture
def audio_content() -> ContentBlock:
    return AudioContent(data=SILENCE, mime_type="audio/wav")


@fixture
def embedded_resource() -> ContentBlock:
    return RESOURCE


@fixture
def multiple_content_types() -> list[ContentBlock]:
    return [TextContent(text="Multiple content types test:"), IMAGE, RESOURCE]


@fixture
def error_handling() -> str:
    raise ToolError("This tool intentionally returns an error for testing")


@fixture
async def tool_with_progress(context: Context[Any, Any]) -> str:
    for done in (0, 50, 100):
        await context.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


@fixture
def logging_tool() -> str:
    return "Done."


@fixture
async def trigger_tool_change(context: Context[Any, Any]) -> str:
    server.remove_tool("short_lived")
    await context.notify_tools_changed()
    return "Done."


@fixture
def short_lived() -> str:
    return "Still here."


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
