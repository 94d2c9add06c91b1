"""What a retry has yet to go over again, so that it takes the way that the leg took before."""

from sayso.domain.formats import run_state
from sayso.errors import SaysoError
from sayso.wire.base import Object, member, objects
from sayso.wire.steps import Step
from sayso.wire.worker_data import ModelData, ToolData
from sayso.worker.journal import Journal

# The ids of the `as_tool` calls that lead to an agent.
Path = tuple[str, ...]


def _path_of(call: Step) -> Path:
    return tuple(ToolData.read(call.data).path or ())


class Retracing:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # The model responses of earlier attempts that this one has yet to be fed, by their keys.
        self._unfed = {key: step for key, step in journal.finished.items() if step.kind == "model"}
        # The agent that called each, and its tool.
        self._paused_handoffs: dict[Path, list[tuple[str, str]]] = {}
        # The sub-agents that came to their end in an earlier attempt.
        self.ended_paths: set[Path] = set()

    def note_snapshot(self, saved: Object) -> None:
        """Once a call has begun, the handoff beside it is owed: that call may switch it off."""
        if self._journal.earlier_calls:
            for path, state in run_state.states_by_path(saved):
                agent = member(state, "current_agent", "name")
                self._paused_handoffs[path] = [(agent, each) for each in run_state.handoffs(state)]

    def note_request(self, path: Path) -> None:
        """The turn that paused is over."""
        self._paused_handoffs.pop(path, None)

    def note_fed(self, key: str, path: Path, output: list[Object]) -> None:
        """A response has the results of the hosted calls that its request carried."""
        self._unfed.pop(key, None)
        answered = {item.get("approval_request_id") for item in output} - {None}
        owed = self._journal.owed
        for step in [each for each in owed.values() if each.call_id in answered]:
            if _path_of(step) == path:
                del owed[step.key]

    def owes_handoff(self, path: Path, agent_name: str, tool_name: str) -> bool:
        if (agent_name, tool_name) in self._paused_handoffs.get(path, ()):
            return True
        turns = (
            ModelData.read(each.data) for each in self._unfed.values() if each.name == agent_name
        )
        return any(
            item.get("name") == tool_name
            for turn in turns
            if tuple(turn.path or ()) == path
            for item in objects(member(turn.response, "output"))
        )

    def owes_call(self, path: Path, tool_name: str) -> bool:
        """The outermost agent's path stands for all while the snapshot is being loaded."""
        named = (step for step in self._journal.owed.values() if step.name == tool_name)
        # A step that no worker reported has no path.
        paths = (ToolData.read(step.data).path for step in named)
        return any(each is None or tuple(each[: len(path)]) == path for each in paths)

    def refuse_if_ended(self, path: Path) -> None:
        """A sub-agent that has ended is only fed its steps: its parent has acted on its output."""
        if any(path[: len(ended)] == ended for ended in self.ended_paths):
            raise SaysoError("This sub-agent ended in an earlier attempt.")

    def results_owed_within(self, path: Path) -> list[Step]:
        """The finished calls of a sub-agent that this attempt has not been fed."""
        return [
            step
            for key, step in self._journal.owed.items()
            if key in self._journal.finished and _path_of(step)[: len(path)] == path
        ]
