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


posted = some_of(
    {"labels": labels},
    annotations=labels,
    endsAt=one("2020-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00"),
    generatorURL=urls,
)


@examples(20)
@given(json_bodies(st.lists(posted, min_size=1, max_size=3)))
def test_whatever_prometheus_posts_is_taken_or_refused(sender, body):
    sender.stores_each = False
    sender.post("/api/v2/alerts", body)


from_kuma = some_of(
    {"msg": texts},
    heartbeat=some_of({"status": st.integers(0, 3)}, msg=texts),
    monitor=some_of({"id": st.integers()}, name=texts, url=urls),
)


@examples(20)
@given(json_bodies(from_kuma))
def test_whatever_uptime_kuma_posts_is_taken_or_refused(sender, body):
    sender.post("/v1/inbound/uptime-kuma", body)
