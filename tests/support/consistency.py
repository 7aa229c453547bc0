"""What must hold of the stored rows at any time."""

_PAIRS = {
    "counts by status": (
        "SELECT channel, status, total FROM delivery_counts WHERE total != 0",
        "SELECT channel, status, count(*) FROM deliveries WHERE purged = 0 GROUP BY 1, 2",
    ),
    "queued events": (
        "SELECT channel, pool, event_id, deliveries FROM queued_events",
        """SELECT channel, pool, event_id, count(*) FROM queue
           WHERE pool IS NOT NULL GROUP BY 1, 2, 3""",
    ),
    "count of queued events": (
        "SELECT coalesce(sum(total), 0) FROM queued_event_counts",
        "SELECT count(*) - (SELECT count(*) FROM evictions) FROM queued_events",
    ),
    "unread counts": (
        "SELECT tenant, recipient, unread FROM inbox_counts WHERE unread != 0",
        """SELECT tenant, recipient, count(*) FROM inbox
           WHERE read_at IS NULL AND hidden = 0 AND archive_id IS NULL GROUP BY 1, 2""",
    ),
    "counts of open requests": (
        "SELECT tenant, recipient, open FROM inbox_counts WHERE open != 0",
        """SELECT tenant, recipient, count(*) FROM inbox
           WHERE open = 1 AND hidden = 0 AND archive_id IS NULL GROUP BY 1, 2""",
    ),
    "queued means a queue row": (
        "SELECT delivery_id, address FROM queue",
        "SELECT id, address FROM deliveries WHERE status = 'queued'",
    ),
    "held means a hold": (
        "SELECT delivery_id FROM holds",
        "SELECT id FROM deliveries WHERE status = 'held'",
    ),
    "merged means a digest": (
        "SELECT d.id FROM deliveries d JOIN deliveries digest ON digest.id = d.digest_id",
        "SELECT id FROM deliveries WHERE status = 'merged'",
    ),
    "ended means a time and a reason": (
        "SELECT id FROM deliveries WHERE finished_at IS NOT NULL AND reason IS NOT NULL",
        "SELECT id FROM deliveries WHERE status NOT IN ('held', 'queued', 'merged')",
    ),
    "in use means an event has it": (
        "SELECT id FROM files WHERE delete_at IS NULL",
        "SELECT file_id FROM event_files f JOIN events e ON e.id = f.event_id",
    ),
    "bytes of files": (
        "SELECT tenant, total FROM file_totals WHERE total != 0",
        "SELECT tenant, sum(size) FROM files WHERE delete_at IS NULL AND size > 0 GROUP BY 1",
    ),
    "a question has an event": (
        "SELECT id FROM questions",
        "SELECT question FROM events WHERE question IS NOT NULL",
    ),
    "every delivery has its event": (
        "SELECT d.id FROM deliveries d JOIN events e ON e.id = d.event_id",
        "SELECT id FROM deliveries",
    ),
}
_NEVER = {
    "a text that no delivery names is kept": """SELECT 1 FROM sent_texts t
        WHERE NOT EXISTS (SELECT 1 FROM deliveries WHERE text_id = t.id)""",
    "a queue row is on another channel than its delivery": """SELECT 1 FROM queue q
        JOIN deliveries d ON d.id = q.delivery_id WHERE d.channel != q.channel""",
    "what is pending has an end": """SELECT 1 FROM deliveries
        WHERE status IN ('held', 'queued', 'merged') AND finished_at IS NOT NULL""",
    "a queued digest is empty": """SELECT 1 FROM deliveries d WHERE is_digest = 1
        AND status = 'queued' AND NOT EXISTS (SELECT 1 FROM deliveries WHERE digest_id = d.id)""",
    "a delivery is behind nothing": """SELECT 1 FROM queue q WHERE behind = 1 AND NOT EXISTS (
        SELECT 1 FROM queue WHERE channel = q.channel AND address = q.address
        AND position < q.position)""",
}


def broken_rules(site):
    """Returns the names of the rules that the site's database breaks."""
    queries = [
        (name, f"{one} EXCEPT {other}")
        for name, pair in _PAIRS.items()
        for one, other in (pair, pair[::-1])
    ]
    checks = (
        f"SELECT '{name}' FROM ({query}) AS wrong" for name, query in [*queries, *_NEVER.items()]
    )
    return [name for (name,) in site.query(" UNION ".join(checks))]
