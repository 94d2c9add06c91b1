"""What a live replay may spend."""

from dataclasses import dataclass
from typing import NamedTuple

from sayso.errors import SaysoError


class Price(NamedTuple):
    """Of a million tokens."""

    input: float
    output: float


@dataclass
class Limits:
    """`prices` are by model. The name "" prices any."""

    budget: float
    prices: dict[str, Price]
    max_output_tokens: int = 4096
    max_token_ratio: float = 1.5
    max_cost: float | None = None
    max_seconds: float | None = None
    spent: float = 0

    def cost(self, model: str, input_tokens: int, output_tokens: int) -> float:
        if (price := self.prices.get(model) or self.prices.get("")) is None:
            raise SaysoError(
                f"There is no price for the model {model!r}. "
                f"Give one with --price {model}=INPUT,OUTPUT."
            )
        return (input_tokens * price.input + output_tokens * price.output) / 1e6
