"""The webhooks of Alertmanager and Grafana."""

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.strategies import examples, json_bodies, markdown, one, some_of, texts, urls

statuses = one("firing", "resolved")
labels = st.dictionaries(
    one("alertname", "severity", "summary", "", "\0"), one("critical", "INFO") | texts, max_size=2
)
alerts = some_of(
    {"labels": labels},
    status=statuses,
    annotations=labels,
    # Few values, so that one payload resolves what an earlier one fired.
    fingerprint=one("a", "b", "\0"),
    generatorURL=urls,
    imageURL=urls,
)
groups = some_of(
    {"alerts": st.lists(alerts, min_size=1, max_size=3) | st.just([]), "status": statuses},
    groupKey=one("g", "\0"),
    truncatedAlerts=st.integers(),
    externalURL=urls,
    title=texts,
    message=markdown,
)
ways_in = one(
    ("/v1/inbound/alertmanager", {}),
    ("/v1/inbound/grafana", {}),
    ("/alerts", {"template": "alertmanager"}),
)


@examples(20)
@given(ways_in, json_bodies(groups))
def test_any_group_of_alerts_is_taken_or_refused(sender, way_in, body):
    path, query = way_in
    sender.post(path, body, query=query)
