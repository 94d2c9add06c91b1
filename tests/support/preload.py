"""What the fork server loads, so that each of the hundreds of processes forked from it does not."""

import gc

import httpcore2  # noqa: F401
import mcp.client.stdio  # noqa: F401
import openai.resources.responses.responses  # noqa: F401
from openai.types.responses import Response

import sayso.cli.processes
import sayso.server.delivery.slack
import sayso.server.serve
import tests.support.crashing  # noqa: F401

Response.model_rebuild()
sayso.server.serve.create_app()
gc.freeze()  # a child that collects these objects would copy every page that they lie on
