"""A Tidings channel that sends to a Gotify server."""

from daemon.channels import Channel, ChannelSettings, Message, Outcome, Secret, outcome_of_response

PRIORITIES = {"low": 1, "normal": 4, "high": 7, "critical": 10}


class GotifySettings(ChannelSettings):
    url: str
    token: Secret


class GotifyChannel(Channel[GotifySettings]):
    addresses_are_labels = True  # the token decides where a message goes

    def own_addresses(self) -> list[str]:
        return ["gotify"]

    async def send(self, message: Message, address: str) -> Outcome:
        text = "\n\n".join(filter(None, [message.body.plain, message.link]))
        # No `try`: the daemon takes an exception for a channel fault, and retries.
        response = await self.context.http.post(
            f"{self.settings.url.rstrip('/')}/message",
            headers={"X-Gotify-Key": self.settings.token.get_secret_value()},
            json={
                "title": message.title,
                "message": text or message.title,
                "priority": PRIORITIES[message.priority],
            },
        )
        return outcome_of_response(response, hint="check `url` and `token`")
