"""A scripted Responses server that is as strict about pairing as we believe the real one to be."""

import copy
import json
import time
from pathlib import Path

from agents import OpenAIResponsesModel
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from sayso.demo.model import ScriptedServer, function_call, mcp_call, message, response


class Ledger:
    """Real side effects: lines in a file, whichever process caused them."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def add(self, effect):
        with self.path.open("a") as file:
            file.write(f"{effect}\n")

    @property
    def effects(self):
        return sorted(self.path.read_text().splitlines())


def unpaired(items):
    """What is wrong with a list of items.

    Written apart from the product's own pairing, to check it.
    """
    waiting = []
    for item, following in zip(items, [*items[1:], None], strict=False):
        kind = item.get("type", "message")
        if kind == "reasoning" and (
            not following or following.get("role") == "user" or "_output" in following["type"]
        ):
            return f"reasoning item {item['id']} without its following item"
        if kind == "mcp_call" and isinstance(item.get("error"), str):
            return "the error of an mcp_call must be an object"
        if kind == "mcp_approval_request":
            waiting.append(("mcp_approval_response", item["id"]))
        elif kind.endswith("_call") and kind != "mcp_call":
            waiting.append((f"{kind}_output", item["call_id"]))
        elif kind.endswith("_output") or kind == "mcp_approval_response":
            answer = (kind, item.get("call_id") or item.get("approval_request_id"))
            if answer not in waiting:
                return f"no call for {answer}"
            waiting.remove(answer)
    return f"no output for {waiting}" if waiting else None


def live_approvals(items):
    """The hosted requests that these items tell the provider to execute."""
    done = {item.get("approval_request_id") for item in items if item.get("type") == "mcp_call"}
    approved = {item["approval_request_id"] for item in items if item.get("approve")} - done
    return [
        item
        for item in items
        if item.get("type") == "mcp_approval_request" and item["id"] in approved
    ]


PERSISTENT = {"reasoning": {"experimental": {"persistent": {"deadline": "24h"}}}}


def _commentary():
    return {**message("Still working."), "phase": "commentary"}


def progress(request):
    """For `Model.failures`: a message after which the model means to go on."""
    return 200, {**response(request, [_commentary()]), "end_turn": False}


def checkpoint(request):
    """For `Model.failures`: the model's window of reasoning has run out."""
    details = {"reason": "reasoning_deadline_exceeded"}
    body = response(request, [_commentary()])
    return 200, {**body, "status": "incomplete", "incomplete_details": details}


def model_at(url, name, **options):
    # Plain HTTP; loading certificates is the slow part of a client.
    http = DefaultAsyncHttpxClient(verify=False)
    client = AsyncOpenAI(
        base_url=url,
        http_client=http,
        **{"api_key": "sk-CANARY-openai", "max_retries": 0, **options},
    )
    return OpenAIResponsesModel(name, client)


class Model(ScriptedServer):
    """Each model name has a script: a list of turns, each a list of output items or a final text.

    The turn is read off the request, so a retry in any process gets the same answer. It plays the
    hosted MCP server too: an approval that arrives without its `mcp_call` is executed, every time.
    """

    def __init__(self, ledger, scripts=None):
        super().__init__(self._answer)
        self.ledger, self.scripts = ledger, dict(scripts or {})
        self.requests, self.compactions, self.stored = [], [], {}
        # For the next requests: a status, a function of the request, or None to let one through.
        self.failures = []
        self.answers_as = self.error_code = None
        # The most tokens in a request, at four characters each.
        self.window = None
        self.summary_seconds = 0
        # Whether each user message starts the script anew, with fresh ids.
        self.ids_by_user_message = True

    def scripted(self, *turns, name="scripted", **options):
        self.scripts[name] = turns
        return model_at(self.url, name, **options)

    def outputs(self):
        """The tool outputs that the last request showed the model."""
        return [
            item["output"]
            for item in self.requests[-1]["input"]
            if item.get("type", "").endswith("_output")
        ]

    def _answer(self, path, request):
        compacting = path.endswith("/compact")
        (self.compactions if compacting else self.requests).append(copy.deepcopy(request))
        previous = request.get("previous_response_id")
        if previous and previous not in self.stored:
            return 400, {"error": {"message": "Not found.", "code": "previous_response_not_found"}}
        items = self.stored.get(previous or request.get("conversation"), []) + request["input"]
        if fault := unpaired(items):
            return 400, {"error": {"message": fault}}
        if self.window and len(json.dumps(items)) // 4 > self.window:
            return 400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}}
        status = self.failures.pop(0) if self.failures else None
        called = [] if status in (401, 429) else live_approvals(items)
        for each in called:
            self.ledger.add(f"{each['name']} {each['id']}")
        if callable(status):
            return status(request)
        if status:
            return status, {"error": {"message": "scripted failure", "code": self.error_code}}
        if compacting:
            time.sleep(self.summary_seconds)
            summary = {
                "type": "compaction",
                "id": f"cmp_{len(items)}",
                "encrypted_content": "summary",
            }
            kept = [item for item in items if item.get("role") == "user"]
            return 200, response(request, [*kept, summary])
        body = response(
            request,
            [*(mcp_call(each, "done") for each in called), *self._turn(request["model"], items)],
        )
        body["model"] = self.answers_as or body["model"]
        self.stored[body["id"]] = items + body["output"]
        if conversation := request.get("conversation"):
            self.stored[conversation] = items + body["output"]
        return 200, body

    def _turn(self, name, items):
        later_messages = sum(item.get("role") == "user" for item in items) - 1
        suffix = "_" * later_messages if self.ids_by_user_message else ""
        seen = {item.get("id") for item in items}
        for turn in self.scripts[name]:
            if isinstance(turn, str):
                return [message(turn)]
            turn = [
                {**item, **{key: item[key] + suffix for key in ("id", "call_id") if key in item}}
                for item in turn
            ]
            called = items[-1].get("type") == "mcp_call" and items[-1]["name"] == turn[-1].get(
                "name"
            )
            if turn[-1]["id"] not in seen and not called:
                return turn
        return [message("done")]


class Shop(Model):
    """Answers "Refund ORDER" with a call to `refund`, and anything else with a message."""

    def _turn(self, name, items):
        verb, _, order = str(items[-1].get("content")).partition(" ")
        if verb != "Refund":
            return [message("Done.")]
        reasoning = {"type": "reasoning", "id": f"rs_{order}", "summary": []}
        return [reasoning, function_call(f"call_{order}", "refund", {"order": order, "cents": 5})]
