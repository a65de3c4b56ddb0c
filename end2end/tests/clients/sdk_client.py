"""sdk_client.py URL KEY MODE: lists and calls with the official Python SDK, and prints what it got."""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, key: str, mode: Any) -> None:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        listed = await client.list_tools()
        read = await client.call_tool("filesystem_read", {"path": "notes.txt", "offset": None})
        refused = await client.call_tool("filesystem_read", {"path": 5})
        seen = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "read": read.structured_content,
            "refused": refused.is_error,
        }
        print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
