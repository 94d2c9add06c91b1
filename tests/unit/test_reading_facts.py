"""Putting sets in order changes nothing else about the facts."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Annotated, NamedTuple

import pytest
from pydantic import BaseModel, Field, PlainSerializer, RootModel, computed_field
from pydantic_core import to_jsonable_python

from sayso.worker import facts


class Point(NamedTuple):
    x: int
    y: int


class Located(BaseModel):
    at: Point

    @computed_field
    def east(self) -> int:
        return self.at.x


class Roles(BaseModel):
    roles: set[str]

    @computed_field
    def privileged(self) -> bool:
        return bool(self.roles & {"admin"})


class Origin(BaseModel):
    at: tuple[int, int]

    @computed_field
    def is_blocked(self) -> bool:
        return self.at == (0, 0)


class Serialised(BaseModel):
    pair: tuple[Annotated[Decimal, PlainSerializer(float)], str]
    amounts: set[Annotated[Decimal, PlainSerializer(float)]]


class User(BaseModel):
    name: str


class Account(User):
    password: str


class Team(BaseModel):
    members: tuple[User, ...]


@dataclass
class Late:
    a: int
    b: int = field(init=False, default=3)


class Keyed(BaseModel):
    x: tuple[int, ...] = Field(serialization_alias="X")


@pytest.mark.parametrize(
    "value",
    [
        Located(at=Point(1, 2)),
        Roles(roles={"admin"}),
        Origin(at=(0, 0)),
        Serialised(pair=(Decimal("1.5"), "EUR"), amounts={Decimal(2)}),
        Team(members=(Account(name="a", password="secret"),)),
        User.model_construct(),
        Late(1),
        Keyed(x=(1,)),
        RootModel[list[int]]([1]),
        {1: date(2026, 1, 1), None: b"x", (1, 2): Decimal("1.0")},
    ],
    ids=lambda each: type(each).__name__,
)
async def test_a_fact_reads_as_pydantic_writes_it(value):
    assert await facts.read(lambda: {"it": value}) == to_jsonable_python({"it": value})
