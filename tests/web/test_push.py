"""Notifying a device, with the real service worker and a stand-in for the push service."""

import json

import pytest
from playwright.async_api import expect

from daemon.testing.push import PushStandIn
from tests.questions.support import LOGS, YES_NO, ask, state
from tests.support.files import PNG, inline
from tests.support.site import eventually
from tests.web.browsing import HOSTILE, button, open_settings, sign_in, unread

DEVICES = "/v1/recipients/ana/push-subscriptions"
# In place of the browser's own, which would contact its maker's push service.
STAND_IN_MANAGER = """{
  const wrap = (json) => json && { toJSON: () => json, unsubscribe: () => forget() };
  PushManager.prototype.getSubscription = async () => wrap(await current());
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => wrap(
    await subscribe(applicationServerKey.toBase64({ alphabet: "base64url", omitPadding: true })));
}"""
# Events made by a script cannot be extended, so the work they start is awaited here.
FIRE = """async (type, fields) => {
  let work;
  dispatchEvent(Object.assign(new Event(type), fields, { waitUntil: (given) => work = given }));
  await work;
}"""


class Device:
    def __init__(self, service):
        self.service = service
        self.subscription = None

    def subscribe(self, key=None):
        self.subscription = self.service.subscribe(key)
        return self.subscription

    def forget(self):
        self.subscription = None


@pytest.fixture
async def device():
    async with PushStandIn() as service:
        yield Device(service)


@pytest.fixture
async def daemon(site, device):
    people = {"ana": {}, "ben": {}}
    async with site.run(recipients=people, channels={"push": device.service.settings}) as daemon:
        yield daemon


@pytest.fixture
async def worker(daemon, device, page):
    """The service worker of a browser in which Ana has asked to be notified."""
    await page.context.grant_permissions(["notifications"])
    await page.expose_function("subscribe", lambda key: device.subscribe(key))
    await page.expose_function("forget", lambda: device.forget())
    await page.expose_function("current", lambda: device.subscription)
    await page.add_init_script(STAND_IN_MANAGER)
    await open_settings(page, daemon)
    await button(page, "Notify this device").click()
    await expect(page.get_by_text("Notifications are on.")).to_be_visible()
    [worker] = await eventually(lambda: page.context.service_workers)
    await worker.evaluate("PushManager.prototype.subscribe = null")
    return worker


async def device_ids(daemon):
    return [each["id"] for each in (await daemon.get(DEVICES))["items"]]


async def endpoints_reached(daemon, device):
    device.service.received.clear()
    await daemon.send("Hello", to=["ana"])
    return [push.endpoint for push in device.service.received]


async def test_a_push_is_shown_and_a_click_opens_its_link(daemon, device, page, worker):
    await daemon.send(HOSTILE, body="42 files", url="/backups/7", to=["ana"])
    [push] = device.service.received

    registrations = []
    tools = await page.context.new_cdp_session(page)
    tools.on(
        "ServiceWorker.workerRegistrationUpdated",
        lambda event: registrations.extend(event["registrations"]),
    )
    await tools.send("ServiceWorker.enable")
    registration = (await eventually(lambda: registrations))[0]["registrationId"]
    # Asking for the notifications while one is still being shown would drop it.
    await worker.evaluate("""() => {
      const show = registration.showNotification.bind(registration);
      self.shown = new Promise((done) => {
        registration.showNotification = (...given) => show(...given).then(done);
      });
    }""")
    await tools.send(
        "ServiceWorker.deliverPushMessage",
        {"origin": daemon.url, "registrationId": registration, "data": json.dumps(push.payload)},
    )
    seen = await worker.evaluate(f"""async () => {{
      await shown;
      const [notification] = await registration.getNotifications();
      let opened;
      clients.openWindow = (url) => opened = url;
      await ({FIRE})("notificationclick", {{ notification }});
      return [notification.title, notification.body, notification.tag, opened];
    }}""")
    assert seen == [HOSTILE, "42 files", push.payload["tag"], f"{daemon.url}/backups/7"]
    assert await unread(daemon) == 0


async def test_a_changed_subscription_is_renewed_by_worker_or_page(daemon, device, page, worker):
    await worker.evaluate(
        f"""(json) => ({FIRE})(
          "pushsubscriptionchange", {{ newSubscription: {{ toJSON: () => json }} }})""",
        device.subscribe(),
    )
    assert await endpoints_reached(daemon, device) == [device.subscription["endpoint"]]

    device.forget()
    await page.reload()
    await expect(page.get_by_text("Notifications are on.")).to_be_visible()
    assert await endpoints_reached(daemon, device) == [device.subscription["endpoint"]]

    await button(page, "Turn off").click()
    await expect(button(page, "Notify this device")).to_be_visible()
    assert (await device_ids(daemon), device.subscription) == ([], None)


async def test_a_browser_that_changes_hands_is_unsubscribed(daemon, device, page, worker):
    await sign_in(page, daemon, "ben")
    await eventually(lambda: device.subscription is None)
    assert (await daemon.get("/v1/recipients/ben/push-subscriptions"))["items"] == []


@pytest.mark.parametrize("priority", ["normal", "high"])
async def test_an_update_replaces_the_notification(daemon, device, worker, priority):
    first = await daemon.send("Copying", to=["ana"])
    await daemon.send("Copied", replaces=first, priority=priority)
    shown = await worker.evaluate(
        """async (pushes) => {
          for (const push of pushes) await showPush({ json: () => push });
          return (await registration.getNotifications()).map((n) => [n.title, n.renotify]);
        }""",
        [push.payload for push in device.service.received],
    )
    assert shown == [["Copied", priority == "high"]]


async def test_a_notification_has_the_image_and_two_buttons_and_a_tap_the_rest(
    daemon, device, worker
):
    actions = [*YES_NO, LOGS]
    event = await ask(daemon, ["ana"], actions=actions, url="/a", attachments=[inline("a", PNG)])
    [push] = device.service.received
    image, titles, opened = await worker.evaluate(
        f"""async (push) => {{
          await showPush({{ json: () => push }});
          const [notification] = await registration.getNotifications();
          const opened = [];
          clients.openWindow = (url) => opened.push(url);
          for (const action of ["", "1", "0"]) {{
            await ({FIRE})("notificationclick", {{ notification, action }});
          }}
          return [notification.image, notification.actions.map((each) => each.title), opened];
        }}""",
        push.payload,
    )
    assert ((await daemon.http.get(image)).content, titles) == (PNG, ["Yes", "No"])
    assert await state(daemon, event, "answer", "channel") == ("no", "push")
    # The press that came too late opens the page, which says so.
    assert opened == [
        daemon.url + push.payload["page"],
        daemon.url + push.payload["actions"][0]["url"],
    ]
