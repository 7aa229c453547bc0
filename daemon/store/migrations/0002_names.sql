-- Gives tables and columns the names that the code uses.
-- PostgreSQL does not follow a rename into a trigger's body, so those triggers are made again.

DROP TRIGGER delivery_added;
DROP TRIGGER delivery_changed;
DROP TRIGGER delivery_removed;
DROP TRIGGER queue_entered;
DROP TRIGGER queue_moved;
DROP TRIGGER queue_left;
DROP TRIGGER place_taken;
DROP TRIGGER place_freed;

ALTER TABLE duties RENAME TO leader_leases;
ALTER TABLE passes RENAME TO access_tokens;
ALTER TABLE places RENAME TO queued_events;
ALTER TABLE place_counts RENAME TO queued_event_counts;
ALTER TABLE storms RENAME TO route_rates;
ALTER TABLE tallies RENAME TO delivery_counts;
ALTER TABLE deliveries RENAME COLUMN carrier TO digest_id;
ALTER TABLE deliveries RENAME COLUMN heard TO may_have_arrived;

DROP INDEX passes_by_recipient;
DROP INDEX passes_by_expiry;
DROP INDEX deliveries_by_carrier;
CREATE INDEX access_tokens_by_recipient ON access_tokens (tenant, recipient);
CREATE INDEX access_tokens_by_expiry ON access_tokens (expires_at);
CREATE INDEX deliveries_by_digest ON deliveries (digest_id) WHERE digest_id IS NOT NULL;

CREATE TRIGGER delivery_added AFTER INSERT ON deliveries BEGIN
    INSERT INTO delivery_counts VALUES (NEW.channel, NEW.status, 1)
        ON CONFLICT (channel, status) DO UPDATE SET total = delivery_counts.total + 1;
END;
CREATE TRIGGER delivery_changed AFTER UPDATE OF status, purged ON deliveries
WHEN OLD.status != NEW.status OR OLD.purged != NEW.purged BEGIN
    UPDATE delivery_counts SET total = total - 1
        WHERE channel = OLD.channel AND status = OLD.status AND OLD.purged = 0;
    INSERT INTO delivery_counts SELECT NEW.channel, NEW.status, 1 WHERE NEW.purged = 0
        ON CONFLICT (channel, status) DO UPDATE SET total = delivery_counts.total + 1;
END;
CREATE TRIGGER delivery_removed AFTER DELETE ON deliveries BEGIN
    UPDATE delivery_counts SET total = total - 1
        WHERE channel = OLD.channel AND status = OLD.status AND OLD.purged = 0;
END;
CREATE TRIGGER queue_entered AFTER INSERT ON queue BEGIN
    INSERT INTO queued_events VALUES (NEW.channel, NEW.pool, NEW.tenant, NEW.event_id, 1)
        ON CONFLICT (channel, pool, tenant, event_id)
        DO UPDATE SET deliveries = queued_events.deliveries + 1;
END;
CREATE TRIGGER queue_moved AFTER UPDATE OF pool ON queue BEGIN
    UPDATE queued_events SET deliveries = deliveries - 1
        WHERE (channel, pool, tenant, event_id) = (OLD.channel, OLD.pool, OLD.tenant, OLD.event_id);
    INSERT INTO queued_events
        SELECT NEW.channel, NEW.pool, NEW.tenant, NEW.event_id, 1 WHERE NEW.pool IS NOT NULL
        ON CONFLICT (channel, pool, tenant, event_id)
        DO UPDATE SET deliveries = queued_events.deliveries + 1;
END;
CREATE TRIGGER queue_left AFTER DELETE ON queue BEGIN
    UPDATE queued_events SET deliveries = deliveries - 1
        WHERE (channel, pool, tenant, event_id) = (OLD.channel, OLD.pool, OLD.tenant, OLD.event_id);
    -- However a delivery leaves, the next one to its address may go if it is now the first.
    UPDATE queue SET behind = 0
        WHERE position = (
            SELECT min(position) FROM queue
            WHERE channel = OLD.channel AND address = OLD.address AND behind = 1)
        AND NOT EXISTS (
            SELECT 1 FROM queue AS earlier
            WHERE channel = OLD.channel AND address = OLD.address AND behind = 0
            AND earlier.position < queue.position);
END;
CREATE TRIGGER queued_event_added AFTER INSERT ON queued_events BEGIN
    INSERT INTO queued_event_counts VALUES (NEW.channel, NEW.pool, NEW.tenant, 1)
        ON CONFLICT (channel, pool, tenant) DO UPDATE SET total = queued_event_counts.total + 1;
END;
CREATE TRIGGER queued_event_emptied AFTER UPDATE ON queued_events WHEN NEW.deliveries = 0 BEGIN
    DELETE FROM queued_events
        WHERE (channel, pool, tenant, event_id) = (NEW.channel, NEW.pool, NEW.tenant, NEW.event_id);
    UPDATE queued_event_counts SET total = total - 1
        WHERE (channel, pool, tenant) = (NEW.channel, NEW.pool, NEW.tenant);
END;
