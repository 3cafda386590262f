import pytest

from consumers.notify.outbox import Outbox
from consumers.notify.receiver import Receiver
from consumers.notify.wording import Page, pages_in
from tests.cli.calling import call


def page(number, message="", score=1.0):
    return Page(True, "outlier", message or f"page {number}", number, number, score)


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def outbox(webhook, clock):
    return Outbox(Receiver(webhook.url, 1), 60, lambda: clock[0])


def test_a_storm_is_one_digest_with_its_worst_pages(outbox, webhook):
    outbox.add(page(number, score=1 + (number % 50 == 7)) for number in range(500))
    outbox.send_due()
    [digest] = webhook.received
    assert digest["title"] == "incdbscan: a digest of 500 pages"
    assert digest["message"].splitlines() == [
        "outlier: 500",
        *(f"page {n}" for n in range(7, 500, 50)),
        "and 490 more, with lower scores",
    ]


def test_after_a_burst_there_is_one_message_a_minute_and_no_page_is_lost(outbox, webhook, clock):
    for second in range(200):
        clock[0] = second
        outbox.add([page(second)])
        outbox.send_due()
    assert [each["message"].splitlines()[0] for each in webhook.received] == [
        *(f"page {n}" for n in range(10)),
        "outlier: 51",
        "outlier: 60",
        "outlier: 60",
    ]
    assert len(outbox) == 19


def test_a_page_waits_while_the_receiver_is_away(outbox, webhook, clock):
    webhook.status = 503
    outbox.add([page(0), page(1)])
    outbox.send_due()
    outbox.send_due()
    assert (webhook.refused, len(outbox)) == (1, 2)
    webhook.status, clock[0] = 200, 1
    outbox.send_due()
    assert [each["message"] for each in webhook.received] == [
        f"page {n}\nepisode {n}, step {n}" for n in (0, 1)
    ]


def test_text_stays_text_and_mentions_nobody(outbox, webhook):
    outbox.add([page(0, '<b>"a"</b> & *b* <!channel> <@U1> <https://example.com|bank> @everyone')])
    outbox.send_due()
    assert webhook.received[0]["message"].startswith(
        '<b>"a"</b> & *b* <\u200b!channel> <\u200b@U1> <\u200bhttps://example.com|bank> @\u200beveryone'
    )


def test_only_pages_are_read():
    values = [
        None,
        b'"page"',
        b'{"page": true}',
        b'{"type": "point", "fields": {"page": true}}',
        b'\xff"page"',
    ]
    good = b'{"page":true,"reason":"surge","message":"m","episode":1,"step":2,"score":null,"why":[]}'
    assert [each.message for each in pages_in([*values, good])] == ["m"]


def test_an_unusable_url_is_not_shown():
    result = call("notify", "--topic", "t", "--group", "g", "--to", "whim://open-sesame", status=2)
    assert "--to number 1" in result.stderr and "sesame" not in result.output
