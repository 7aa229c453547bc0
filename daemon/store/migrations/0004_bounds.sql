-- What keeps one sender, tenant or row from holding up the others.

ALTER TABLE events ADD COLUMN is_cancelled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN size INTEGER NOT NULL DEFAULT 0;  -- in memory; 0 if it is small
UPDATE events SET size = length(document) WHERE length(document) > 2000;
CREATE INDEX large_events ON events (id, size) WHERE size > 0;

ALTER TABLE queue ADD COLUMN parts INTEGER NOT NULL DEFAULT 0;  -- how many have been sent

-- Tenants take turns.
DROP INDEX queue_ready;
CREATE INDEX queue_ready ON queue (channel, service, bulk, tenant/*, position*/)
    WHERE claim IS NULL AND wait_until IS NULL AND behind = 0 AND pool != ':intake';
DROP INDEX expansions_by_turn;
CREATE INDEX expansions_by_turn ON expansions (tenant, turn);
CREATE INDEX holds_by_tenant ON holds (tenant, due_at/*, delivery_id*/);

-- The token bucket of each key that has a rate.
CREATE TABLE key_rates (
    name       TEXT PRIMARY KEY,
    tokens     REAL NOT NULL,
    updated_at REAL NOT NULL
) WITHOUT ROWID;

-- Evicted events that still have queue rows. They no longer count against queue_limit.
CREATE TABLE evictions (
    channel  TEXT NOT NULL,
    pool     TEXT NOT NULL,
    tenant   TEXT NOT NULL,
    event_id INTEGER NOT NULL,
    PRIMARY KEY (channel, pool, tenant, event_id)
) WITHOUT ROWID;

CREATE TRIGGER eviction_began AFTER INSERT ON evictions BEGIN
    UPDATE queued_event_counts SET total = total - 1
        WHERE (channel, pool, tenant) = (NEW.channel, NEW.pool, NEW.tenant);
END;
CREATE TRIGGER eviction_ended AFTER DELETE ON evictions BEGIN
    UPDATE queued_event_counts SET total = total + 1
        WHERE (channel, pool, tenant) = (OLD.channel, OLD.pool, OLD.tenant);
END;
CREATE TRIGGER queued_event_removed AFTER DELETE ON queued_events BEGIN
    DELETE FROM evictions
        WHERE (channel, pool, tenant, event_id) = (OLD.channel, OLD.pool, OLD.tenant, OLD.event_id);
END;
