"""How long idempotency keys are kept, and how a repeated request is told from another one."""

import hashlib
import json
from collections.abc import Sequence

from daemon.routing.submission import Submission

IDEMPOTENCY_SECONDS = 86400.0
# A mail that has been accepted may still wait in the spool, for as long as the daemon is away.
ONCE_SECONDS = 90 * 86400.0
# Enough to notice a key that is used again, and too few to work out a six-digit code from.
DIGITS_IF_SENSITIVE = 3


def fingerprint_of(submissions: Sequence[Submission]) -> str:
    """Return a hash of what the body means, whatever its spacing and order of fields."""
    meanings = map(_meaning, submissions)
    # One by one, since each holds the interpreter lock.
    texts = [json.dumps(meaning, sort_keys=True) for meaning in meanings]
    return hashlib.sha256(f"[{', '.join(texts)}]".encode()).hexdigest()


def _meaning(submission: Submission) -> dict[str, object]:
    meaning = submission.model_dump(mode="json", exclude_none=True)
    files = [(file.name, file.content_type, file.sha256) for file in submission.stored_files]
    return meaning | ({"attachments": files} if files else {})
