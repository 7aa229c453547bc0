"""Notifying a device, with the real service worker and a stand-in for the push service."""

import json

import pytest
from playwright.async_api import expect

from daemon.testing.push import PushStandIn
from tests.questions.support import LOGS, YES_NO, ask, state
from tests.support.files import PNG, inline
from tests.support.site import eventually
from tests.web.browsing import HOSTILE, assert_accessible, button, open_settings, sign_in, unread
from tests.web.settings_steps import become, lasting_toast, without_stream

DEVICES = "/v1/recipients/ana/push-subscriptions"
ANDROID_FIREFOX = "Mozilla/5.0 (Android 14; Mobile; rv:130.0) Gecko/130.0 Firefox/130.0"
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


async def notify_this_device(page, daemon, device):
    await page.context.grant_permissions(["notifications"])
    await page.expose_function("subscribe", lambda key: device.subscribe(key))
    await page.expose_function("forget", lambda: device.forget())
    await page.expose_function("current", lambda: device.subscription)
    await page.add_init_script(STAND_IN_MANAGER)
    await open_settings(page, daemon)
    await button(page, "Notify this device").click()
    await expect(button(page, "Turn off")).to_be_enabled()


@pytest.fixture
async def worker(daemon, device, page):
    """The service worker of a browser in which Ana has asked to be notified."""
    await notify_this_device(page, daemon, device)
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


async def test_an_old_tab_leaves_the_next_persons_push_alone(daemon, device, page):
    await without_stream(page)
    await notify_this_device(page, daemon, device)
    subscription = device.subscription
    await become(page, daemon, "ben")
    await button(page, "Turn off").click()
    await expect(page.locator("#other-person")).to_be_visible()
    assert device.subscription == subscription

    await become(page, daemon, "ana")
    await page.reload()
    await button(page, "Turn off").click()
    await expect(button(page, "Notify this device")).to_be_enabled()
    await become(page, daemon, "ben")
    await button(page, "Notify this device").click()
    await expect(page.locator("#other-person")).to_be_visible()
    assert (await device_ids(daemon), device.subscription) == ([], None)
    assert (await daemon.get("/v1/recipients/ben/push-subscriptions"))["items"] == []


async def test_offline_nothing_changes_and_online_signing_out_ends_push(daemon, device, page):
    await notify_this_device(page, daemon, device)
    toast = await lasting_toast(page)
    await page.context.set_offline(True)
    await button(page, "Sign out").click()
    await expect(toast).to_contain_text("You are still signed in")
    await button(page, "Turn off").click()
    await expect(toast).to_have_text("The server cannot be reached.")
    await expect(page.get_by_text("Notifications are on.")).to_be_visible()
    assert await endpoints_reached(daemon, device) == [device.subscription["endpoint"]]

    await page.context.set_offline(False)
    await button(page, "Sign out").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert await device_ids(daemon) == []


async def test_browsers_have_a_name_and_a_last_use_and_go_when_dead_or_signed_out(
    daemon, device, page, new_page
):
    phone = await new_page(user_agent=ANDROID_FIREFOX)
    await notify_this_device(phone, daemon, Device(device.service))
    [added] = (await daemon.get(DEVICES))["items"]
    await daemon.advance(3600)
    await phone.reload()
    await expect(phone.get_by_text("Notifications are on.")).to_be_visible()
    [visited] = (await daemon.get(DEVICES))["items"]
    assert visited["last_used_at"] > added["last_used_at"]

    dead = device.service.subscribe()
    await daemon.post(DEVICES, dead | {"name": "Old tablet"})
    await daemon.post(DEVICES, device.service.subscribe())
    await notify_this_device(page, daemon, device)
    names = page.locator(".device b")
    own = "This device · Chrome on Linux"
    await expect(names).to_have_text([own, "Another device", "Old tablet", "Firefox on Android"])
    await expect(page.locator(".device").last).to_contain_text("Last used")
    await assert_accessible(page)

    await button(page, "Remove: Another device").press("Enter")
    await expect(button(page, "Turn off")).to_be_focused()
    device.service.unsubscribe(dead)
    await button(page, "Send a test: Push").click()
    await expect(page.get_by_text("The test was sent.")).to_be_visible()
    await daemon.send("Hello", to=["ana"])
    await daemon.send("Hello again", to=["ana"])
    await expect(names).to_have_text([own, "Firefox on Android"])

    await button(page, "Sign out everywhere").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert await endpoints_reached(daemon, device) == []
    assert (await phone.context.request.get(f"{daemon.url}/v1/me")).status == 401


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
