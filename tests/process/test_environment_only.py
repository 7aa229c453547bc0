"""The real `tidings serve`, set up by environment variables and no config file."""

from daemon.testing.process import DaemonProcess
from daemon.testing.telegram import TelegramStandIn
from tests.support.site import ADMIN_TOKEN, Api, eventually


async def test_an_event_reaches_admins_address_and_inbox(tmp_path):
    (tmp_path / "token").write_text(f"{ADMIN_TOKEN}\n")
    async with TelegramStandIn() as telegram:
        env = {
            "TIDINGS_SERVER__STATE_DIR": str(tmp_path / "state"),
            "TIDINGS_SERVER__LISTEN": "127.0.0.1:0",
            "TIDINGS_KEYS__ADMIN__ROLE": "admin",
            "TIDINGS_KEYS__ADMIN__TOKEN__FILE": str(tmp_path / "token"),
            "TIDINGS_CHANNELS__TG__TYPE": "telegram",
            "TIDINGS_CHANNELS__TG__TOKEN": telegram.token,
            "TIDINGS_CHANNELS__TG__API_URL": telegram.url,
            "TIDINGS_RECIPIENTS__ADMIN__ADDRESSES__TELEGRAM": "-1001234",
        }
        async with DaemonProcess(None, env) as daemon, (api := Api(daemon.url)).http:
            await api.publish("Hello")
            [message] = await eventually(lambda: telegram.received)
            assert (await api.get("/v1/recipients/admin/inbox"))["unread"] == 1
    assert (message.chat_id, message.text) == ("-1001234", "Hello")
    # The greeting would name a token file that is not made when there is a key.
    assert "admin-token" not in "".join(daemon.log)
