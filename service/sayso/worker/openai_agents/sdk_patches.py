"""The SDK's functions that Sayso replaces.

The runner's own calls to a model or a tool are routed through here, so agents, tools and providers
stay untouched, however they are nested or built. Outside a Sayso run each hook calls straight
through.
"""

from sayso.worker.openai_agents.hooks import mcp, runner, tools
from sayso.worker.openai_agents.patching import Patch
from sayso.worker.openai_agents.sdk_private import READ

PATCHES = (*runner.PATCHES, *tools.PATCHES)
NAMES = (*(patch.name for patch in PATCHES), *READ)


def install() -> None:
    """Put every hook on top. That is cheap when they all are, so it is done before each use."""
    Patch.install_all()
    mcp.install_retry_switch()
