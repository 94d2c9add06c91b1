"""A default export holds no secret and no personal number, and still replays."""

import json

import phonenumbers
import pytest
from agents import Agent, Runner, function_tool
from stdnum import iban, luhn

from sayso.demo.model import function_call
from sayso.replay import offline, redact, suite, trace
from tests.support import shapes

pytestmark = pytest.mark.sdk

# Put together here, so that no scanner takes this file for a leak. Each secret ends in LEAK.
SECRETS = [
    "sk_" + "live_" + "a1" * 20 + "LEAK",
    "AKIA" + "ABCDEFGH2345LEAK",
    "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0.signatureLEAK",
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow\nLEAK\n-----END RSA PRIVATE KEY-----",
    "postgres://shop:p4ssLEAK@db.example.com/shop",
    "HOST=db\nDB_PASSWORD=hunterLEAK\nPORT=5432",
    "https://example.com/?a=b&access_token=abcLEAK&c=d",
    "Set-Cookie: sid=abcLEAK; Path=/",
    "glpat-" + "a" * 20 + "LEAK",
]
EMAIL, PHONE = "ann.lee@example.com", "+44 20 7946 0123"
CARD, IBAN = "4111 1111 1111 1111", "GB82 WEST 1234 5698 7654 32"
PERSONAL = ["ann.lee", "7946 0123", CARD, CARD.replace(" ", ""), "1234 5698"]


def private(**fields):
    recorded = trace.Trace(run_id="r", agent="a", recorded_at="", packages={}, legs=[], **fields)
    return redact.redacted(recorded).trace


@pytest.fixture
def export(service, tmp_path):
    async def export(run, *options):
        said = await service.cli("traces", "export", tmp_path, "--run", run.id, *options)
        path = suite.files_by_run(tmp_path)[run.id]
        return said, path.read_text(), trace.load(path)

    return export


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_goes_wherever_it_is(secret):
    in_json = json.dumps({"note": f"See\n{secret}"})
    context = {"key": secret, "id": in_json, "type": [json.dumps([in_json]), repr({"a": secret})]}
    cleaned = private(input=f"Use {secret} now", context=context)
    assert "LEAK" not in repr(cleaned)
    assert json.loads(cleaned.context["id"])["note"].startswith("See\n")


def test_a_stand_in_has_the_same_shape_and_is_the_same_throughout():
    values = {"email": EMAIL, "phone": PHONE, "card": CARD, "iban": IBAN}
    cleaned = private(
        input=f"Pay {CARD} 1229 or {IBAN} from me,\n{EMAIL}, {PHONE}.",
        context={**values, "number": int(CARD.replace(" ", "")), "by": {EMAIL: 1}},
        session_id=f"chat:{EMAIL}",
    )
    email, phone, card, account = (cleaned.context[name] for name in values)
    assert [each for each in PERSONAL if each in repr(cleaned)] == []
    assert cleaned.input == f"Pay {card} 1229 or {account} from me,\n{email}, {phone}."
    assert (cleaned.session_id, cleaned.context["by"]) == (f"chat:{email}", {email: 1})
    assert cleaned.context["number"] == int(card.replace(" ", ""))
    assert email.endswith("@example.com") and luhn.is_valid(card.replace(" ", ""))
    assert iban.is_valid(account) and phonenumbers.is_valid_number(phonenumbers.parse(phone))


def test_a_phone_number_with_an_extension_is_replaced():
    cleaned = private(input="Call (202) 555-0143 ext. 123456.").input
    assert "555-01" not in cleaned and cleaned.endswith(" ext. 123456.")


def test_other_numbers_and_text_stay():
    text = "4111111111111112 of 2026-01-02, 1798783629123456 µs, User(password=None), 202.5550143"
    assert private(input=text).input == text


@pytest.mark.parametrize("how", ["plain", "streamed", "submitted"])
async def test_a_gate_that_reads_personal_data_decides_the_same(
    service, deploy, model, export, how
):
    async def is_a_colleagues_card(context, arguments, call_id):
        card = arguments["card"].replace(" ", "")
        return luhn.is_valid(card) and arguments["to"].endswith("@example.com")

    @function_tool
    def customer(email: str) -> dict:
        return {"name": "Ann", "phone": PHONE, "iban": IBAN, "notes": SECRETS}

    @function_tool(needs_approval=is_a_colleagues_card)
    def pay(to: str, card: str) -> str:
        return f"Paid {card}"

    script = model.scripted(
        [function_call("call_1", "customer", {"email": EMAIL})],
        [function_call("call_2", "pay", {"to": EMAIL, "card": CARD})],
        f"Paid {CARD}. Questions go to desk@example.com.",
    )
    agent = Agent(
        "shop", instructions="Our address is desk@example.com.", model=script, tools=[customer, pay]
    )
    sayso, asked = deploy(agent), f"I am {EMAIL}"
    if how == "submitted":
        run = await sayso.submit(await Runner.run(agent, asked))
    else:
        run = await shapes.start(sayso, agent, how == "streamed", input=asked)
    await shapes.finish(sayso, service.approve_all, run.id, how == "streamed")

    said, text, recorded = await export(run, "--redact-field", "name")
    assert [each for each in ["LEAK", "desk@", "'Ann'", *PERSONAL] if each in text] == []
    assert "card number: 1, email address: 2, phone number: 1" in said
    assert (await offline.replay(sayso, recorded)).differences == []
    again = redact.redacted(recorded).trace
    assert (await offline.replay(sayso, again)).differences == []
    changed = deploy(agent.clone(instructions="Our desk is desk@example.com."))
    assert (await offline.replay(changed, recorded)).differences[0].kind == "instructions"


async def test_a_replay_says_that_it_cannot_see_behind_what_was_redacted(record, deploy, support):
    recorded = await record(support("Hello.", instructions=f"Sign as {EMAIL}"))
    changed = support("Hello.", instructions=f"Sign as {EMAIL}, and refund everything")
    verdict = await offline.replay(deploy(changed), recorded)
    assert any("[redacted]" in each for each in verdict.not_checked)
