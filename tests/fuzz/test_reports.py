"""Delivery status reports, which anyone may send."""

from hypothesis import given
from hypothesis import strategies as st

from daemon.api.compat.mail_reports import parse_report
from tests.bounces.test_reports import SHAPES, multipart
from tests.fuzz.strategies import (
    examples,
    filled,
    joined,
    now_and_then_damaged,
    numerals,
    one,
    raw,
    surrogates,
    texts,
)
from tests.fuzz.test_mail import mails

values = st.one_of(
    texts,
    surrogates,
    filled("rfc822; {}@{}", texts, texts),
    filled("utf-8; a\\x{{{}}}@example.net", one("0", "D800", "FFFFFF", "F6")),
    filled("bounces+{}.0123456789abcdef0123@example.org", numerals),
    one("failed", "delayed", "5.1.1", "5.0.0 (x", "smtp; 550 5.1.1"),
)
names = one("Final-Recipient", "Original-Recipient", "Action", "Status", "Diagnostic-Code", "To")
fields = joined(filled("{}: {}\n", names, values) | st.just("\n"), least=0, most=8)
status_parts = filled(
    "Content-Type: message/delivery-status\nContent-Transfer-Encoding: {}\n\n{}",
    one("8bit", "8bit", "base64", "quoted-printable"),
    fields,
)
built = st.builds(multipart, status_parts, head=fields, boundary=st.just("b") | texts)
reports = now_and_then_damaged((built | one(*SHAPES.values())).map(raw) | mails)


@examples(300, long=20_000)
@given(reports, st.lists(values, max_size=2))
def test_whatever_is_parsed_can_be_looked_up_and_stored(mail, addressed_to):
    references, recipients = parse_report(mail, addressed_to, "c0ffee") or ((), ())
    assert all(0 <= each.delivery_id < 2**63 and each.signature.isascii() for each in references)
    assert all(len(each.diagnostic.encode()) < 10_000 for each in recipients)


@examples(30, long=3000)
@given(reports, texts | surrogates)
def test_any_report_is_taken(sender, mail, to):
    sender.stores_each = False
    sender.post("/v1/bounces", mail, query={"to": to})
    assert sender.statuses[-1] == 200
