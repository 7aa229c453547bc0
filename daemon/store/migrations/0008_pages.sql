-- What people and operators do in their pages: search, archive, and the console's records.

ALTER TABLE events ADD COLUMN is_indexed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN words TEXT NOT NULL DEFAULT '';  -- see model/search.py
CREATE INDEX events_to_index ON events (id) WHERE is_indexed = 0;

ALTER TABLE inbox ADD COLUMN archive_id INTEGER;  -- taken when it was archived, with others
ALTER TABLE inbox ADD COLUMN awaits INTEGER NOT NULL DEFAULT 0;  -- an Awaited
UPDATE inbox SET awaits = 1 WHERE event_id IN (
    SELECT e.id FROM events e JOIN questions q ON q.id = e.question WHERE q.state = 'open');
UPDATE inbox SET awaits = 2 WHERE event_id IN (
    SELECT id FROM events WHERE acknowledged_at IS NULL AND is_cancelled = 0
    AND document LIKE '%"wants_acknowledgement":true%'
    AND NOT EXISTS (SELECT 1 FROM escalations WHERE event_id = events.id AND state = 'cancelled'));

DROP INDEX inbox_pages;
CREATE INDEX inbox_pages ON inbox (tenant, recipient, created_at/*, id*/)
    WHERE hidden = 0 AND archive_id IS NULL;
CREATE INDEX inbox_archive_pages ON inbox (tenant, recipient, created_at/*, id*/)
    WHERE hidden = 0 AND archive_id IS NOT NULL;
CREATE INDEX inbox_hidden ON inbox (tenant, recipient) WHERE hidden = 1;
CREATE INDEX inbox_to_act_on ON inbox (tenant, recipient, created_at/*, id*/)
    WHERE open + awaits > 0;
CREATE INDEX inbox_archived ON inbox (archive_id) WHERE archive_id IS NOT NULL;

DROP TRIGGER inbox_row_changed;
DROP TRIGGER inbox_row_removed;
CREATE TRIGGER inbox_row_changed AFTER UPDATE ON inbox BEGIN
    UPDATE inbox_counts SET
        unread = unread
            + CASE WHEN NEW.read_at IS NULL AND NEW.archive_id IS NULL THEN 1 - NEW.hidden ELSE 0 END
            - CASE WHEN OLD.read_at IS NULL AND OLD.archive_id IS NULL THEN 1 - OLD.hidden ELSE 0 END,
        open = open + CASE WHEN NEW.archive_id IS NULL THEN NEW.open * (1 - NEW.hidden) ELSE 0 END
                    - CASE WHEN OLD.archive_id IS NULL THEN OLD.open * (1 - OLD.hidden) ELSE 0 END,
        revision = revision + 1 - OLD.hidden * NEW.hidden
        WHERE tenant = NEW.tenant AND recipient = NEW.recipient;
END;
CREATE TRIGGER inbox_row_removed AFTER DELETE ON inbox BEGIN
    UPDATE inbox_counts SET
        unread = unread
            - CASE WHEN OLD.read_at IS NULL AND OLD.archive_id IS NULL THEN 1 - OLD.hidden ELSE 0 END,
        open = open - CASE WHEN OLD.archive_id IS NULL THEN OLD.open * (1 - OLD.hidden) ELSE 0 END,
        revision = revision + 1
        WHERE tenant = OLD.tenant AND recipient = OLD.recipient;
    DELETE FROM events WHERE id = OLD.event_id AND archived = 1
        AND NOT EXISTS (SELECT 1 FROM inbox WHERE event_id = OLD.event_id);
END;

-- Events that were acknowledged, answered or cancelled, until all their inboxes have been told.
CREATE TABLE inbox_revisions (
    event_id INTEGER PRIMARY KEY,
    cursor   TEXT NOT NULL  -- the last recipient done
);

-- 0 if a person added it without a session that is known; NULL if an application did.
ALTER TABLE devices ADD COLUMN session_id INTEGER;
ALTER TABLE devices ADD COLUMN name TEXT;
ALTER TABLE devices ADD COLUMN used_at REAL;
UPDATE devices SET session_id = 0;

-- What a person's latest unsubscribe links have changed, so that each can be undone.
CREATE TABLE unsubscriptions (
    tenant     TEXT NOT NULL,
    recipient  TEXT NOT NULL,
    link       TEXT NOT NULL,  -- a hash
    changes    TEXT NOT NULL,  -- JSON
    created_at REAL NOT NULL,
    PRIMARY KEY (tenant, recipient, link)
);

ALTER TABLE deliveries ADD COLUMN left_out TEXT;  -- JSON: its person's other channels, and why
ALTER TABLE deliveries ADD COLUMN replays TEXT;   -- JSON

-- How the latest attempts ended. A channel without a row has not been tried with its settings.
CREATE TABLE channel_outcomes (
    channel   TEXT PRIMARY KEY,
    sent_at   REAL,
    failed_at REAL,  -- NULL after a success, like the next two
    outcome   TEXT,
    detail    TEXT
) WITHOUT ROWID;
INSERT INTO channel_outcomes (channel)
    SELECT channel FROM delivery_counts WHERE status = 'sent' AND total > 0 AND channel != 'inbox';

CREATE TABLE activity (
    slot    INTEGER NOT NULL,  -- half hours since 1970
    channel TEXT NOT NULL,
    sent    INTEGER NOT NULL,
    failed  INTEGER NOT NULL,
    waiting INTEGER NOT NULL,
    PRIMARY KEY (slot, channel)
) WITHOUT ROWID;

CREATE TABLE audit_log (
    id         INTEGER PRIMARY KEY,
    created_at REAL NOT NULL,
    tenant     TEXT,  -- NULL if it concerned all
    actor      TEXT NOT NULL,
    via        TEXT NOT NULL,
    action     TEXT NOT NULL,
    target     TEXT,
    recipient  TEXT,  -- the person whom it was about, until they are erased
    detail     TEXT NOT NULL
);
CREATE INDEX audit_log_by_recipient ON audit_log (recipient) WHERE recipient IS NOT NULL;
