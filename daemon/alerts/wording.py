"""Lists several alerts in one text."""

from collections.abc import Sequence

from daemon.model.alert import Alert, AlertReport
from daemon.model.event import AlertStatus, Priority
from daemon.model.text import cut_middle
from daemon.routing.submission import LONGEST_BODY

_NAMES_IN_A_TITLE = 3


def listing(
    alerts: Sequence[Alert | AlertReport], status: AlertStatus, footer: str = ""
) -> tuple[str, str, str]:
    """Return a title, a body and a link for these alerts."""
    names = list(dict.fromkeys(alert.title for alert in alerts))
    named = ", ".join([*names[:_NAMES_IN_A_TITLE], *["…"] * (len(names) > _NAMES_IN_A_TITLE)])
    count = f" ({len(alerts)})" if len(alerts) > 1 else ""
    # The worst come first, so that they are kept if the text is cut.
    alerts = sorted(alerts, key=lambda alert: -(alert.priority or Priority.NORMAL).rank)
    body = "\n\n".join(filter(None, [*(alert.body or alert.name for alert in alerts), footer]))
    title = f"{status.title()}{count}: {named}"
    return title, cut_middle(body, LONGEST_BODY, mark="\n[…]\n"), alerts[0].url
