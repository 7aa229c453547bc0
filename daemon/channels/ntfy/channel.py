"""Publishes a message to a topic, with its file if the server takes that."""

import re
from dataclasses import replace
from urllib.parse import urlencode

import httpx

from daemon.channels import (
    Attachment,
    Channel,
    Message,
    Outcome,
    OutcomeKind,
    outcome_of_error,
)
from daemon.channels.ntfy.notification import (
    Fields,
    document_of,
    fields_of,
    fields_of_file,
    to_json,
)
from daemon.channels.ntfy.replies import outcome_of, refuses_the_file
from daemon.channels.ntfy.settings import NtfySettings

_TOPIC = re.compile(r"[-_A-Za-z0-9]{1,64}")
_LONGEST_QUERY = 7000  # nginx takes request lines of 8 kB


class NtfyChannel(Channel[NtfySettings]):
    """Sends through one ntfy server. An address is a topic."""

    digest_bytes = 3000
    addresses_are_labels = True  # The same name on another server is another topic.
    replaces_messages = sends_files = shows_buttons = shows_tags = True

    def check_address(self, address: str) -> str:
        topic = address.strip().removeprefix(f"{self.settings.url}/")
        if not _TOPIC.fullmatch(topic):
            raise ValueError(
                f'must be a topic on {self.settings.url}: 1 to 64 letters, digits, "-" and "_"'
            )
        return topic

    def preview(self, message: Message) -> str:
        return to_json(self._fields(message))

    async def send(self, message: Message, address: str) -> Outcome:
        """Send the text with the first file. A notification holds no more, so link the others.

        Those that have no link follow in notifications of their own, one a call.
        """
        try:
            topic = self.check_address(address)
        except ValueError as error:
            return Outcome.rejected(f"the address {error}")
        first, *others = message.attachments or (None,)
        following = [each for each in others if each and not each.url and self._may_upload(each)]
        if message.update and message.update.replaces and not message.update.has_new_files:
            others, following = [each for each in others if each not in following], []
        sent = message.progress_count
        if 0 < sent <= len(following):
            file = following[sent - 1]
            outcome = await self._send_file(topic, fields_of_file(message, file, sent), file)
            outcome = outcome or await self._post(topic, {"message": file.link.line, "priority": 2})
        else:
            linked = [each for each in others if each and each not in following]
            outcome = await self._send_text(topic, message.with_links_to(linked), first)
        if outcome.kind is OutcomeKind.SENT and sent < len(following):
            return replace(outcome, kind=OutcomeKind.PARTLY_SENT, progress=str(sent + 1))
        return outcome

    async def _send_text(self, topic: str, message: Message, file: Attachment | None) -> Outcome:
        fields = await self.context.compute(self._fields, message)
        if file is None:
            return await self._post(topic, fields)
        if outcome := await self._send_file(topic, fields, file):
            return outcome
        if file.url:
            fields |= {"attach": file.url, "filename": file.name}
        else:
            fields = await self.context.compute(self._fields, message.with_links_to([file]))
        outcome = await self._post(topic, fields)
        if outcome.kind is not OutcomeKind.SENT:
            return outcome
        how = "linked" if file.url else "left out, and no link without server.public_url"
        return replace(outcome, detail=f"{outcome.detail} (the attachment is {how})")

    def _fields(self, message: Message) -> Fields:
        return fields_of(message, markdown=self.settings.markdown)

    def _may_upload(self, file: Attachment) -> bool:
        return 0 < file.size <= self.settings.max_file_size

    async def _post(self, topic: str, fields: Fields) -> Outcome:
        body = document_of(topic, fields)
        headers = self.settings.login_headers | {"Content-Type": "application/json"}
        try:
            response = await self.context.http.post(
                f"{self.settings.url}/", content=body, headers=headers
            )
        except httpx.HTTPError as error:
            return outcome_of_error(error, hint="check `url`")
        return outcome_of(response)

    async def _send_file(self, topic: str, fields: Fields, file: Attachment) -> Outcome | None:
        """Upload it, with the fields in the query. Return `None` if it has to be linked."""
        query = _query_of(fields | {"filename": file.name}, may_alter=not file.url)
        if query is None or not self._may_upload(file):
            return None
        headers = self.settings.login_headers | {"Content-Length": str(file.size)}
        try:
            response = await self.context.http.put(
                f"{self.settings.url}/{topic}?{query}", content=file.chunks(), headers=headers
            )
        except httpx.HTTPError as error:
            # A server that refuses a file may hang up while it is still being sent.
            fault = outcome_of_error(error, hint="check `url`")
            return None if fault.uncertain else fault
        return None if refuses_the_file(response) else outcome_of(response)


def _query_of(fields: Fields, *, may_alter: bool) -> str | None:
    r"""Return the fields as a query, unless that would damage them and a link is to be had.

    In a query, the server reads the "\n" of "C:\new" as a line break. A word joiner prevents that.
    """
    values = dict(fields, message=fields["message"].replace("\\n", "\\\u2060n"))
    if "tags" in values:
        values["tags"] = ",".join(values["tags"])
    if "actions" in values:
        values["actions"] = to_json(values["actions"])
    if "markdown" in values:
        values["markdown"] = "yes"
    values["sid"] = values.pop("sequence_id")
    query = urlencode(values, errors="replace")
    is_intact = values["message"] == fields["message"] and len(query) <= _LONGEST_QUERY
    return query if is_intact or may_alter else None
