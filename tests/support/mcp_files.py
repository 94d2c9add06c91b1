"""A real MCP server.

Arguments: the ledger's path, a variant and, if not on stdio, a transport and port.
"""

import gc
import os
import sys
import time

# Together, these halve the time that the imports take.
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
gc.disable()

from mcp.server.mcpserver import MCPServer  # noqa: E402
from mcp.shared.exceptions import MCPError  # noqa: E402
from mcp.types import ToolAnnotations  # noqa: E402

ledger, variant, *address = sys.argv[1:]
server = MCPServer("files", log_level="CRITICAL")
hints = ToolAnnotations(destructiveHint=None if variant == "no hint" else True, idempotentHint=True)


def record(path):
    if variant == "refuses":
        raise MCPError(-32602, "No such path.")
    with open(ledger, "a") as file:
        file.write(f"delete_file {path}\n")
    if variant == "raises":
        raise RuntimeError("the disk did not answer")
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


if variant == "two tools":

    @server.tool()
    def wipe_disk() -> str:
        return record("everything")


with open(f"{ledger}.pid", "w") as file:
    file.write(str(os.getpid()))
if address:
    server.run(address[0], host="127.0.0.1", port=int(address[1]))
else:
    server.run()
