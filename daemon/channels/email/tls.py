"""Decides whether to trust a mail server's certificate: by its authority, or by its fingerprint."""

import hashlib
import ssl

from daemon.channels.email.settings import EmailSettings

CERTIFICATE_HINT = (
    "If the certificate is for another name, set `tls_server_name` to that. If it is self-signed, "
    "set `tls_fingerprint`, or `ca_file` to its authority."
)
FINGERPRINT_HINT = "If the server has a new certificate, and you trust it, set `tls_fingerprint`."


class WrongFingerprint(ConnectionError):
    pass


def context_for(settings: EmailSettings) -> ssl.SSLContext | None:
    if settings.tls == "none":
        return None
    context = ssl.create_default_context(cafile=settings.ca_file)
    if settings.tls_fingerprint:  # `check_fingerprint` takes the place of these checks.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def check_fingerprint(connection: ssl.SSLObject, expected: bytes) -> None:
    found = hashlib.sha256(connection.getpeercert(binary_form=True) or b"").digest()
    if found != expected:
        shown = found.hex(":").upper()
        raise WrongFingerprint(f"the certificate is not the pinned one: its fingerprint is {shown}")
