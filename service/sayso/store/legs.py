"""Starting a run, and ending a leg in the ordinary ways: with a pause or with completion."""

import secrets
from dataclasses import dataclass
from typing import Self

import msgspec

from sayso.errors import ApiError
from sayso.store import endings, intake, runs, sessions, steps
from sayso.store.db import Row, Tx, new_id
from sayso.store.history import History
from sayso.text import label
from sayso.wire import snapshot
from sayso.wire.base import Object, encode
from sayso.wire.calls import Call
from sayso.wire.runs import Complete, Ending, Pause, Run, Start, Started, Submit


@dataclass
class Interruption:
    """A posted snapshot, checked and cleaned before any transaction opens."""

    text: bytes
    schema_version: str
    calls: list[Call]
    used_a_session: bool
    held: int

    @classmethod
    def read(cls, body: Submit | Pause) -> Self:
        state = snapshot.load(body.snapshot)
        calls = snapshot.pending_calls(state)
        if len(body.tools) > len(calls):
            raise ApiError("invalid_request", f"`tools` has more entries than the {len(calls)} pending calls.")
        for position, facts in enumerate(body.tools):
            calls[position] = msgspec.structs.replace(calls[position], **(msgspec.to_builtins(facts) or {}))
        # Text that needs no change is stored as it came: writing it out again costs as much as reading it.
        unchanged = not snapshot.strip_credentials(state) and isinstance(body.snapshot, str) and body.snapshot.isascii()
        text = str(body.snapshot).encode() if unchanged else encode(state)
        return cls(
            text, label(state["$schemaVersion"]), calls, snapshot.used_a_session(state), snapshot.held_items(state)
        )


def new_lease() -> str:
    return f"lease_{secrets.token_urlsafe(18)}"


async def _enter_session(tx: Tx, body: Submit | Start) -> History | None:
    if body.session_id is None:
        return None
    if isinstance(body, Start) and body.on_busy == "supersede":
        waiting = await tx.db.fetchrow(f"{sessions.OPEN_RUN} FOR UPDATE", body.session_id)
        if waiting and waiting["status"] in sessions.SUPERSEDABLE and tx.caller.may_run(waiting["agent"]):
            await endings.end(tx, waiting, "cancelled", {"error": "Superseded by a new turn in the session."})
    history = await History.lock(tx, body.session_id, body.agent)
    await sessions.require_idle(history, closed=isinstance(body, Start))
    return history


def _history_is_here(history: History, body: Submit, interruption: Interruption | None) -> bool:
    """Whether a submitted run has been writing to this history. If not, its session is only a gate."""
    if body.items or not (interruption and interruption.used_a_session and history.length):
        return bool(body.items)
    if not (history.groups or interruption.held):
        raise ApiError("no_pending_call", "The session's history has no open call: this pause has been answered.")
    return True


async def _create(tx: Tx, body: Submit | Start, interruption: Interruption | None = None) -> Row:
    """A run that is running under a new lease or, given an interruption, paused."""
    tx.caller.require_agent(body.agent)
    id, history = new_id("run"), await _enter_session(tx, body)
    details = {"metadata": body.metadata, "expires_in_seconds": body.expires_in_seconds}
    leased = isinstance(body, Start)
    kept_here = history is not None and (isinstance(body, Start) or _history_is_here(history, body, interruption))
    run = await tx.one(
        """INSERT INTO runs (id, agent, agent_version, sdk_version, session_id, requested_by, details,
                             schema_version, held, history, status, leg, journal, lease, lease_expires_at)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, now() + make_interval(secs => $15))
           RETURNING *""",
        *(id, body.agent, body.agent_version, body.sdk_version, body.session_id, body.requested_by),
        tx.vault.pack(details, "runs.details", id),
        *((interruption.schema_version, interruption.held) if interruption else (None, 0)),
        *(kept_here, "running" if leased else "paused", 0 if leased else 1, isinstance(body, Start) and body.journal),
        *((new_lease(), tx.settings.lease_seconds) if leased else (None, None)),
    )
    tx.emit("run.started", run, requested_by=body.requested_by)
    return run


async def _save_start(tx: Tx, run: Row, start: Object, text: bytes | None = None) -> None:
    place = (run["id"], run["leg"])
    await tx.db.execute(
        "INSERT INTO legs (run_id, leg, start, snapshot) VALUES ($1, $2, $3, $4)",
        *(*place, tx.vault.pack(start, "legs.start", *place)),
        text and tx.vault.seal(text, "legs.snapshot", *place),
    )


async def keep_notes(tx: Tx, run: Row, body: Ending) -> None:
    if body.notes is not None:
        place = (run["id"], run["leg"])
        notes = tx.vault.pack(body.notes, "legs.notes", *place)
        await tx.db.execute("UPDATE legs SET notes = $3 WHERE run_id = $1 AND leg = $2", *place, notes)


async def start(tx: Tx, body: Start) -> Started:
    run = await _create(tx, body)
    await _save_start(
        tx, run, {"input": body.input, "context": body.context, "max_turns": body.max_turns, "memo": body.memo}
    )
    return Started(await runs.view(tx, run), run["lease"], tx.settings.lease_seconds)


async def _open_interruption(tx: Tx, run: Row, body: Submit | Pause, interruption: Interruption) -> Run:
    if body.items:
        await endings.commit_items(tx, run, body.items)
    await _save_start(tx, run, {"memo": body.memo}, interruption.text)
    return await runs.view(tx, await intake.admit(tx, run, interruption.calls, body.expires_in_seconds))


async def submit(tx: Tx, body: Submit, interruption: Interruption) -> Run:
    run = await _create(tx, body, interruption)
    tx.emit("run.paused", run)
    return await _open_interruption(tx, run, body, interruption)


async def pause(tx: Tx, id: str, body: Pause, interruption: Interruption) -> Run:
    run = await runs.lock_leased(tx, id, body.lease)
    await steps.close_leg(tx, run)
    await keep_notes(tx, run, body)
    if run["cancel_requested"]:
        return await runs.view(tx, await endings.end(tx, run, "cancelled", items=body.items))
    # Each snapshot holds the whole run so far. Only the newest is kept, and one that the run began with.
    run = await tx.one(
        """WITH dropped AS (
               UPDATE legs SET snapshot = NULL, start = NULL
               WHERE run_id = $1 AND leg = $2 AND leg > (SELECT min(leg) FROM legs WHERE run_id = $1))
           UPDATE runs SET leg = leg + 1, schema_version = $3, sdk_version = $4, held = $5
           WHERE id = $1 RETURNING *""",
        *(id, run["leg"], interruption.schema_version, body.sdk_version, interruption.held),
    )
    return await _open_interruption(tx, await runs.move(tx, run, "paused", attempts=0), body, interruption)


async def complete(tx: Tx, id: str, body: Complete) -> Run:
    run = await runs.lock_leased(tx, id, body.lease)
    await steps.close_leg(tx, run)
    await keep_notes(tx, run, body)
    return await runs.view(tx, await endings.end(tx, run, "completed", {"output": body.output}, body.items))
