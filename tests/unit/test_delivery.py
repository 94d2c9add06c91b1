"""Where and when events are sent, and how a notification is worded."""

from datetime import UTC, datetime
from ipaddress import ip_address, ip_network

from sayso.server.delivery import notifications
from sayso.server.delivery.destinations import is_allowed
from sayso.settings import Settings
from sayso.store.delivery.deliveries import next_delay
from sayso.wire.events import Event


def test_the_default_schedule_has_jitter_and_an_end():
    schedule = Settings().webhook_schedule
    for failures, seconds in enumerate(
        [5, 5 * 60, 30 * 60, *(hours * 3600 for hours in (2, 5, 10, 14, 20, 24))]
    ):
        delays = {next_delay(schedule, failures, 0) for _ in range(20)}
        assert len(delays) > 1 and all(0.8 * seconds <= each <= 1.2 * seconds for each in delays)
    assert next_delay(schedule, 9, 0) is None


REFUSED = """0.0.0.0 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1
192.0.0.192 198.18.0.1
224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fec0::1
ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1
::127.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1"""


def test_the_address_classifier():
    assert [each for each in REFUSED.split() if is_allowed(ip_address(each))] == []
    assert all(
        is_allowed(ip_address(each))
        for each in ("8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808")
    )
    allow = [ip_network("10.1.0.0/16")]
    assert [
        is_allowed(ip_address(each), allow) for each in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")
    ] == [
        True,
        True,
        False,
    ]


def test_model_text_cannot_become_markup_or_a_mention():
    data = {
        "agent": "@everyone <!here>",
        "tool": "*a* __b__ [c](http://d.e)\n#f `g` close_issue",
        "approval_id": "apr_1",
    }
    _, body = notifications.message(
        Event("e", "approval.requested", datetime.now(UTC), "w", 1, data), "https://s"
    )
    assert body == (
        "Agent everyone here asks to run a b c http d e f g close_issue.\nhttps://s/approvals/apr_1"
    )
