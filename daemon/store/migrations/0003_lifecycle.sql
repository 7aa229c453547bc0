-- What a delivery's life needs beyond format 1, and repairs of what that format left behind.

ALTER TABLE deliveries ADD COLUMN time_left REAL;  -- of its lifetime, while it is out of the queue
ALTER TABLE deliveries ADD COLUMN warned_at REAL;  -- when the operator was told of its pruning
ALTER TABLE queue ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0;  -- in a row, while it was claimed
ALTER TABLE holds ADD COLUMN urgency INTEGER NOT NULL DEFAULT 1;  -- its event's priority, from 0
ALTER TABLE holds RENAME COLUMN patience TO grace;
ALTER TABLE queue RENAME COLUMN faulted TO wait_cause;  -- a WaitCause

UPDATE queue SET wait_cause = 2 WHERE wait_cause = 0 AND EXISTS (
    SELECT 1 FROM waits WHERE waits.channel = queue.channel AND waits.until >= queue.wait_until
    AND waits.name IN (queue.address, queue.service, ''));

UPDATE holds SET urgency = coalesce((
    SELECT CASE WHEN e.document LIKE '%"priority":"critical"%' THEN 3
                WHEN e.document LIKE '%"priority":"high"%' THEN 2
                WHEN e.document LIKE '%"priority":"low"%' THEN 0 END
    FROM deliveries d JOIN events e ON e.id = d.event_id WHERE d.id = holds.delivery_id), 1);

DROP INDEX dead_letters;
CREATE INDEX dead_letters ON deliveries (id)
    WHERE (status = 'dead' OR status = 'dropped') AND purged = 0;
CREATE INDEX deliveries_skipped ON deliveries (id) WHERE status = 'skipped';

-- The daemon's own events that are yet to be published, summed by kind and channel.
CREATE TABLE notices (
    kind        TEXT NOT NULL,
    channel     TEXT NOT NULL,
    service     TEXT NOT NULL,
    total       INTEGER NOT NULL,  -- 0 once it has been published
    detail      TEXT NOT NULL,
    quiet_until REAL NOT NULL,
    PRIMARY KEY (kind, channel, service)
) WITHOUT ROWID;

-- Hashes of what the config declares or has lately declared, to notice what is put back.
CREATE TABLE config_items (
    item          TEXT PRIMARY KEY,
    scope         TEXT NOT NULL,  -- the channel, connection, person, group or route it is part of
    missing_since REAL,
    missing_from  INTEGER         -- the first id taken without it
) WITHOUT ROWID;

-- A time in which a part of the config was missing, and how far it has been made up for.
CREATE TABLE config_gaps (
    id       INTEGER PRIMARY KEY,  -- taken when it ended
    scopes   TEXT NOT NULL,        -- JSON: for each, the first id and the time without it
    progress TEXT NOT NULL,        -- JSON
    node     TEXT NOT NULL         -- the one that has the config
);

-- Hashes of the events and subjects that were cancelled lately, which no gap may restore.
CREATE TABLE withdrawals (
    name      TEXT PRIMARY KEY,
    before_id INTEGER NOT NULL  -- it concerns the events with lower ids
) WITHOUT ROWID;

-- Pruning could delete a digest that older members still pointed to.
UPDATE deliveries SET status = 'sent', reason = 'digest_pruned', digest_id = NULL,
    may_have_arrived = 1,
    finished_at = coalesce((SELECT created_at FROM events WHERE id = deliveries.event_id), 0)
    WHERE digest_id IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM deliveries digest WHERE digest.id = deliveries.digest_id);

-- These steps used to be cancelled only when they fell due.
UPDATE escalations SET state = 'cancelled' WHERE state = 'waiting'
    AND EXISTS (SELECT 1 FROM deliveries
                WHERE event_id = escalations.event_id AND reason IN ('withdrawn', 'replaced'))
    AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event_id = escalations.event_id
                    AND is_digest = 0 AND status NOT IN ('cancelled', 'skipped'));
