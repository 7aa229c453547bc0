-- Threads of updates, alerts, mutes and heartbeats.

-- A thread is an event and those that update it, known by the id of the first. An event that is
-- updated only later has deliveries and inbox rows without one, which are found by that event.
ALTER TABLE events ADD COLUMN thread INTEGER;
ALTER TABLE events ADD COLUMN update_kind TEXT;
ALTER TABLE events ADD COLUMN sequence TEXT;  -- a sender's own name for the thread
ALTER TABLE deliveries ADD COLUMN thread INTEGER;
ALTER TABLE deliveries ADD COLUMN tone INTEGER;  -- a Tone; NULL for a message of its own
ALTER TABLE inbox ADD COLUMN thread INTEGER;
ALTER TABLE inbox_counts ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;  -- of its rows' texts

DROP TRIGGER inbox_row_added;
CREATE TRIGGER inbox_row_added AFTER INSERT ON inbox BEGIN
    INSERT INTO inbox_counts (tenant, recipient, unread, open)
        VALUES (NEW.tenant, NEW.recipient, 1 - NEW.hidden, NEW.open * (1 - NEW.hidden))
        ON CONFLICT (tenant, recipient) DO UPDATE
        SET unread = inbox_counts.unread + excluded.unread, open = inbox_counts.open + excluded.open;
END;

CREATE INDEX events_by_thread ON events (thread/*, id*/) WHERE thread IS NOT NULL;
CREATE INDEX events_by_sequence ON events (tenant, sequence/*, id*/) WHERE sequence IS NOT NULL;
CREATE INDEX deliveries_by_thread ON deliveries (thread, recipient, channel/*, id*/)
    WHERE thread IS NOT NULL;
CREATE INDEX inbox_by_thread ON inbox (thread, recipient) WHERE thread IS NOT NULL;

-- The open ones, and those that were lately. Their fields are explained in model/alert.py.
CREATE TABLE alerts (
    id        INTEGER PRIMARY KEY,
    tenant    TEXT NOT NULL,
    alert_key TEXT NOT NULL,
    thread    INTEGER NOT NULL,
    is_live   INTEGER NOT NULL,  -- open, or with something left to tell
    due_at    REAL,              -- when the worker must look at it
    document  TEXT NOT NULL      -- JSON
);
CREATE INDEX alerts_by_key ON alerts (tenant, alert_key);
CREATE INDEX alerts_by_thread ON alerts (thread);
CREATE INDEX live_alerts ON alerts (tenant, thread) WHERE is_live = 1;
CREATE INDEX alerts_by_time ON alerts (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE mutes (
    id         INTEGER PRIMARY KEY,
    tenant     TEXT NOT NULL,
    starts_at  REAL NOT NULL,
    ends_at    REAL NOT NULL,
    types      TEXT NOT NULL,  -- these three are JSON
    alerts     TEXT NOT NULL,
    channels   TEXT NOT NULL,
    reason     TEXT NOT NULL,
    created_by TEXT NOT NULL,
    cursor     INTEGER NOT NULL DEFAULT 0  -- once it has ended: the last thread that was seen to
);
CREATE INDEX mutes_by_tenant ON mutes (tenant, ends_at);

CREATE TABLE heartbeats (
    name       TEXT PRIMARY KEY,
    tenant     TEXT NOT NULL,
    schedule   TEXT NOT NULL,  -- to notice an edit
    state      TEXT NOT NULL,
    since      REAL NOT NULL,  -- from when its next run is counted
    due_at     REAL NOT NULL,
    pinged_at  REAL,
    started_at REAL,
    run_id     TEXT NOT NULL,
    seconds    REAL,           -- that its last run took
    output     TEXT NOT NULL
);
