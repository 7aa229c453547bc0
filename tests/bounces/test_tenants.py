"""Tenants' senders on a shared relay."""

from tests.bounces.support import ANA

ACME = {"Tidings-Tenant": "acme"}


async def test_a_refused_sender_holds_up_no_other_tenant_and_goes_once_it_is_allowed(run, relay):
    relay.script("MAIL", "550 5.7.1 Sender is not verified", address="notify@acme.example")
    tenants = {"acme": {"from": "Acme <notify@acme.example>", "reply_to": "help@acme.example"}}
    async with run({"return_path": None}, tenants=tenants) as daemon:
        addresses = [ANA, *(f"p{number}@example.net" for number in range(7))]
        people = [{"id": each, "addresses": {"email": each}} for each in addresses]
        await daemon.put("/v1/recipients", people, headers=ACME)
        await daemon.mail("Acme's", to="group:*", headers=ACME)
        await daemon.mail("Ours")
        assert [mail.subject for mail in relay.received] == ["Ours"]
        relay.clear_scripts()
        await daemon.advance(60)
    senders = [(mail.message["From"], mail.message["Reply-To"]) for mail in relay.received[1:]]
    assert senders == [tuple(tenants["acme"].values())] * len(people)
