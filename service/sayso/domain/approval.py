"""An approval: one call that needs a decision, with the votes on it."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.calls import Call
from sayso.wire.approvals import ApprovalStatus, Kind


class Voter(Struct, frozen=True, kw_only=True):
    name: str
    groups: list[str]
    revoked_at: datetime | None = None


class Note(Struct, frozen=True, kw_only=True):
    """`comment` is for the record.

    `message` is the reason for a rejection, which the model reads.
    """

    comment: str | None = None
    message: str | None = None


class Vote(Struct, frozen=True, kw_only=True):
    voter: Voter
    approve: bool
    note: Note
    created_at: datetime
    # The voter wants the same for the run's other calls to this tool.
    always: bool = False
    # Cast by the service, on the strength of such a wish.
    standing: bool = False


class Demand(Struct, frozen=True, kw_only=True):
    """What the rules asked of a call when it arrived. A later policy does not change it."""

    policy_version: int | None = None
    rule: str | None = None
    # Why the rules could not be trusted with this call.
    rule_error: str | None = None
    # What the model reads if the rule rejected the call.
    rule_message: str | None = None
    quorum: int = 1
    # The quorum must be met within each of these lists of groups.
    group_sets: list[list[str]] = []

    @property
    def groups(self) -> list[str]:
        """Every group whose members may approve. Empty means any reviewer."""
        return sorted({group for groups in self.group_sets for group in groups})


class Approval(Struct, frozen=True, kw_only=True):
    """`kind`, `agent`, `tool` and `digest` outlast `call`, which is None once it is erased."""

    id: str
    run_id: str
    leg: int
    position: int
    kind: Kind
    agent: str
    tool: str
    digest: str
    call: Call | None
    # Equal for calls to the same tool, as an `always` vote means it.
    scope: str
    demand: Demand
    created_at: datetime
    expires_at: datetime | None = None
    status: ApprovalStatus = "pending"
    votes: tuple[Vote, ...] = ()
    decided_by: list[str] = []
    settled_at: datetime | None = None
    # A replaced approval allows nothing any more.
    replaced_by: str | None = None

    @property
    def known_call(self) -> Call:
        """The call, or what is left of it."""
        return self.call or Call(
            kind=self.kind,
            call_id="",
            agent=self.agent,
            tool=self.tool,
            namespace=None,
            server=None,
            arguments_raw="",
        )

    def erased(self) -> "Approval":
        votes = tuple(replace(vote, note=Note()) for vote in self.votes)
        return replace(self, call=None, votes=votes)

    def is_overdue(self, now: datetime) -> bool:
        return self.status == "pending" and self.expires_at is not None and self.expires_at <= now
