"""Finding personal data in text, and making stand-ins that pass the same checks."""

import random
import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import phonenumbers
from stdnum import iban, luhn

_EMAIL = re.compile(r"(?<![\w.+-])\w[\w.+-]{0,63}@(?:[\w-]+\.)+[A-Za-z]{2,}")
_CARD = re.compile(r"(?<![\w+])(?<!\d\.)(?=([2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{3,6}){2,4})\b)")
_IBAN = re.compile(r"\b(?=([A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?)\b)", re.IGNORECASE)
_HEX_ID = re.compile(r"[\da-f-]{16,}", re.IGNORECASE)
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_DECIMAL = re.compile(r"\d+\.\d+")
_EXTENSION = re.compile(r"\D+\d+\D?$")
# Of a number that has no country code.
_REGION = "US"


def _compact(value: str) -> str:
    return "".join(filter(str.isalnum, value)).upper()


def _longest_valid(
    pattern: re.Pattern[str], text: str, is_valid: Callable[[str], bool]
) -> set[str]:
    """A number in groups can run into what follows it, such as a card's expiry date."""
    found = set()
    for candidate in pattern.findall(text):
        while candidate and not is_valid(_compact(candidate)):
            candidate = candidate.rpartition(" ")[0]
        found.add(candidate)
    return found - {""}


def _is_card(digits: str) -> bool:
    return 13 <= len(digits) <= 19 and luhn.is_valid(digits)


def _is_phone(value: str) -> bool:
    return phonenumbers.is_valid_number(phonenumbers.parse(value, _REGION))


def _scrambled(value: str, chance: random.Random, *, start: int, stop: int | None = None) -> str:
    """Other letters and digits between two places, counted over letters and digits alone."""
    characters = list(value)
    letters = "abcdef" if _HEX_ID.fullmatch(value) else string.ascii_lowercase
    for place in [at for at, each in enumerate(value) if each.isalnum()][start:stop]:
        if value[place].isdigit():
            characters[place] = chance.choice(string.digits)
        else:
            letter = chance.choice(letters)
            characters[place] = letter.upper() if value[place].isupper() else letter
    return "".join(characters)


def _email(value: str, chance: random.Random) -> str:
    name, _, domain = value.rpartition("@")
    return f"{_scrambled(name, chance, start=0)}@{domain}"


def _card(value: str, chance: random.Random) -> str:
    body = _scrambled(value[:-1], chance, start=6)
    return body + luhn.calc_check_digit(_compact(body))


def _iban(value: str, chance: random.Random) -> str:
    other = _scrambled(value, chance, start=4)
    return other[:2] + iban.calc_check_digits(_compact(other)) + other[4:]


def _phone(value: str, chance: random.Random) -> str:
    for _ in range(100):  # a few ranges of numbers are not in use
        if _is_phone(other := _scrambled(value, chance, start=-6)):
            break
    return other


def _name(value: str, chance: random.Random) -> str:
    while (other := _scrambled(value, chance, start=0)).startswith("0"):  # it may be a number
        pass
    if _UUID.fullmatch(value):  # it keeps its version and its variant
        return other[:14] + value[14] + other[15:19] + value[19] + other[20:]
    return other


NAME = "name or id"
_MAKERS = {
    NAME: _name,
    "email address": _email,
    "card number": _card,
    "IBAN": _iban,
    "phone number": _phone,
}


@dataclass(frozen=True, order=True)
class Found:
    kind: str
    text: str

    @property
    def identity(self) -> str:
        """The same however the value is spaced, and with or without a country code."""
        if self.kind == "phone number":
            return str(phonenumbers.parse(self.text, _REGION).national_number)
        return self.text.lower() if self.kind == "email address" else _compact(self.text)

    def stand_in(self, number: int) -> str:
        """It is drawn by `number` and not by the value, so that it gives nothing away."""
        return _MAKERS[self.kind](self.text, random.Random(f"{self.kind} {number}"))


def find(text: str) -> Iterator[Found]:
    yield from (Found("email address", each) for each in _EMAIL.findall(text))
    ibans = _longest_valid(_IBAN, text, lambda each: iban.is_valid(each, check_country=False))
    yield from (Found("IBAN", each) for each in ibans)
    for each in ibans:
        text = text.replace(each, "IBAN")
    for each in _longest_valid(_CARD, text, _is_card):
        yield Found("card number", each)
        text = text.replace(each, "card")
    for match in phonenumbers.PhoneNumberMatcher(text, _REGION):
        number = match.raw_string
        if match.number.extension:
            number = _EXTENSION.sub("", number)
        before = text[max(match.start - 2, 0) : match.start]
        if not _DECIMAL.fullmatch(number) and not _DECIMAL.fullmatch(before + number):
            yield Found("phone number", number)
