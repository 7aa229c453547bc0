"""The settings of a Telegram channel."""

from pydantic import Field, SecretStr, field_validator

from daemon.channels import ChannelSettings, Rate, RateLimit, Secret, WebUrl


class TelegramSettings(ChannelSettings):
    token: Secret
    """The bot's token, from @BotFather."""
    api_url: WebUrl = "https://api.telegram.org"
    """Where the Bot API is, without `/bot`."""
    link_url: WebUrl = "https://t.me"
    """Where the links lead with which people connect their chats."""
    receive: bool = False
    """Poll for what people write to the bot, so that they can connect their own chats."""
    chat_rate: Rate = RateLimit(1, 1.0)
    """The most that one chat gets, all its topics together."""
    group_rate: Rate = RateLimit(20, 60.0)
    """A further limit for each group and each Telegram channel."""
    max_parts: int = Field(5, ge=1, le=100)
    """How many Telegram messages a long text may become. Beyond that, its middle is cut."""

    rate: Rate | None = RateLimit(30, 1.0)
    ordered: bool = True

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        # Its shape is Telegram's to judge; these are the marks of a slip in copying it.
        secret = token.get_secret_value()
        if " " in secret or not secret.isprintable():
            raise ValueError("must not contain spaces, line breaks or control characters")
        return token
