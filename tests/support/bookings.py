"""A tool whose arguments are of many types."""

from datetime import date
from decimal import Decimal
from typing import Literal

from agents import function_tool
from pydantic import BaseModel, Field, field_validator

from sayso.demo.model import function_call


class Address(BaseModel):
    street: str
    floor: int | None = Field(description="The ground floor is 0.")

    @field_validator("street")
    @classmethod
    def _is_no_box(cls, street):
        if "box" in street.lower():
            raise ValueError("we do not deliver to a PO box")
        return street


def booking_tool(received):
    @function_tool(needs_approval=True)
    def book(
        day: date,
        price: Decimal,
        by: Literal["post", "courier"] | None,
        is_gift: bool,
        note: str,
        parcels: list[str],
        address: Address,
    ) -> str:
        """Book a delivery.

        Args:
            day: When it is to arrive.
        """
        received.append((day, price, by, is_gift, note, parcels, address.street, address.floor))
        return "booked"

    return book


BOOKING = function_call(
    "b1",
    "book",
    {
        "day": "2027-01-31",
        "price": "19.90",
        "by": "post",
        "is_gift": False,
        "note": "Ring\xa0twice.\r\nThen wait. ",
        "parcels": ["P1", "P2"],
        "address": {"street": "Garden Row", "floor": None},
    },
)
