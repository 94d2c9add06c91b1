"""A real MCP server on stdio. Arguments: the ledger's path, then a variant."""

import os
import sys
import time

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

ledger, variant = sys.argv[1:]
server = MCPServer("files", log_level="CRITICAL")
hints = ToolAnnotations(destructiveHint=True, idempotentHint=True)


def record(path):
    with open(ledger, "a") as file:
        file.write(f"delete_file {path}\n")
    if variant == "dies":
        os._exit(1)
    if variant == "slow":
        time.sleep(5)
    return f"deleted {path}"


if variant == "changed":

    @server.tool(annotations=hints)
    def delete_file(path: str, recursive: bool = True) -> str:
        return record(path)

else:

    @server.tool(
        annotations=hints,
        description="Signed in with CANARY-header" if variant == "quotes" else None,
    )
    def delete_file(path: str) -> str:
        return record(path)


server.run()
