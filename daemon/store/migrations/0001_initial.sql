-- Times are seconds since 1970. Ids come from one rising sequence (see ids.py).
-- Triggers keep every count, so no code path can forget one and no count needs a scan.
-- PostgreSQL gets the same script, by way of postgresql/dialect.py.

CREATE TABLE installation (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;

-- Every version of every type ever loaded, so that old events outlive their type's file.
CREATE TABLE type_versions (
    name       TEXT NOT NULL,
    version    INTEGER NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (name, version)
);

-- These two are for a shared database, and their times are by its clock.
CREATE TABLE nodes (
    id          TEXT PRIMARY KEY,
    channels    TEXT NOT NULL,  -- JSON
    alive_until REAL NOT NULL
);

CREATE TABLE duties (
    name       TEXT PRIMARY KEY,
    node       TEXT NOT NULL,
    held_until REAL NOT NULL
);


-- People

CREATE TABLE tenants (
    id          TEXT PRIMARY KEY,
    name        TEXT,
    base_url    TEXT,
    app_scheme  TEXT,
    language    TEXT,
    from_config INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE recipients (
    tenant      TEXT NOT NULL,
    id          TEXT NOT NULL,
    profile     TEXT NOT NULL,               -- JSON: what the config or the application says
    chosen      TEXT NOT NULL DEFAULT '{}',  -- JSON: what the person set; it wins
    from_config INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) WITHOUT ROWID;
CREATE INDEX recipients_from_config ON recipients (from_config) WHERE from_config = 1;

CREATE TABLE memberships (
    tenant      TEXT NOT NULL,
    group_id    TEXT NOT NULL,
    is_group    INTEGER NOT NULL,
    member      TEXT NOT NULL,
    from_config INTEGER NOT NULL,
    PRIMARY KEY (tenant, group_id, is_group, member, from_config)
) WITHOUT ROWID;
CREATE INDEX memberships_by_member ON memberships (tenant, is_group, member);
CREATE INDEX memberships_from_config ON memberships (from_config) WHERE from_config = 1;

CREATE TABLE devices (
    id           INTEGER PRIMARY KEY,
    tenant       TEXT NOT NULL,
    recipient    TEXT NOT NULL,
    endpoint     TEXT NOT NULL,
    subscription TEXT NOT NULL,
    created_at   REAL NOT NULL,
    UNIQUE (tenant, endpoint)
);
CREATE INDEX devices_by_recipient ON devices (tenant, recipient);

CREATE TABLE passes (
    id         INTEGER PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    recipient  TEXT NOT NULL,
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    scope      TEXT NOT NULL
);
CREATE INDEX passes_by_recipient ON passes (tenant, recipient);
CREATE INDEX passes_by_expiry ON passes (expires_at);


-- History

CREATE TABLE events (
    id         INTEGER PRIMARY KEY,
    tenant     TEXT NOT NULL,
    publisher  TEXT NOT NULL,
    type       TEXT,
    actor      TEXT,
    created_at REAL NOT NULL,
    document   TEXT NOT NULL,              -- JSON: the event's other fields
    note       TEXT,
    acknowledged_at REAL,
    acknowledged_by TEXT,
    archived   INTEGER NOT NULL DEFAULT 0  -- gone from history, kept for its inbox rows
);
CREATE INDEX events_in_history ON events (tenant, id) WHERE archived = 0;
CREATE INDEX events_by_actor ON events (tenant, actor) WHERE actor IS NOT NULL;

CREATE TABLE idempotency_keys (
    tenant      TEXT NOT NULL,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    event_ids   TEXT NOT NULL,
    created_at  REAL NOT NULL,
    PRIMARY KEY (tenant, name)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

CREATE TABLE deliveries (
    id          INTEGER PRIMARY KEY,
    tenant      TEXT NOT NULL,
    event_id    INTEGER NOT NULL,
    channel     TEXT NOT NULL,
    recipient   TEXT NOT NULL,
    address     TEXT,
    status      TEXT NOT NULL,     -- 'queued' also while sending: the claim is in the queue
    reason      TEXT,
    detail      TEXT NOT NULL,
    step        INTEGER NOT NULL,
    is_digest   INTEGER NOT NULL,
    via         TEXT,              -- JSON
    subject     TEXT,
    carrier     INTEGER,
    heard       INTEGER NOT NULL,
    progress    TEXT,
    attempts    TEXT,              -- JSON
    finished_at REAL,
    fallback_from TEXT,
    fallback_due  INTEGER NOT NULL,         -- it has died, and its fallback is yet to be seen to
    purged      INTEGER NOT NULL DEFAULT 0  -- dead, but no longer a dead letter
);
CREATE INDEX deliveries_by_event ON deliveries (event_id, channel, address);
CREATE INDEX deliveries_by_recipient ON deliveries (tenant, recipient, event_id)
    WHERE recipient != '';
CREATE INDEX deliveries_by_subject ON deliveries (tenant, subject, recipient)
    WHERE subject IS NOT NULL;
CREATE INDEX deliveries_by_carrier ON deliveries (carrier) WHERE carrier IS NOT NULL;
CREATE INDEX fallbacks_due ON deliveries (id) WHERE fallback_due = 1;
CREATE INDEX dead_letters ON deliveries (id) WHERE status = 'dead' AND purged = 0;

CREATE TABLE tallies (
    channel TEXT NOT NULL,
    status  TEXT NOT NULL,
    total   INTEGER NOT NULL,
    PRIMARY KEY (channel, status)
) WITHOUT ROWID;

CREATE TRIGGER delivery_added AFTER INSERT ON deliveries BEGIN
    INSERT INTO tallies VALUES (NEW.channel, NEW.status, 1)
        ON CONFLICT (channel, status) DO UPDATE SET total = tallies.total + 1;
END;
CREATE TRIGGER delivery_changed AFTER UPDATE OF status, purged ON deliveries
WHEN OLD.status != NEW.status OR OLD.purged != NEW.purged BEGIN
    UPDATE tallies SET total = total - 1
        WHERE channel = OLD.channel AND status = OLD.status AND OLD.purged = 0;
    INSERT INTO tallies SELECT NEW.channel, NEW.status, 1 WHERE NEW.purged = 0
        ON CONFLICT (channel, status) DO UPDATE SET total = tallies.total + 1;
END;
CREATE TRIGGER delivery_removed AFTER DELETE ON deliveries BEGIN
    UPDATE tallies SET total = total - 1
        WHERE channel = OLD.channel AND status = OLD.status AND OLD.purged = 0;
END;


-- Work to do

-- An audience too large for the request's own commit, and how far it has been gone through.
CREATE TABLE expansions (
    id       INTEGER PRIMARY KEY,
    tenant   TEXT NOT NULL,
    event_id INTEGER NOT NULL,
    step     INTEGER NOT NULL,
    subject  TEXT,
    targets  TEXT NOT NULL,              -- JSON
    avoid    TEXT NOT NULL,              -- JSON: channels that it must not use
    cursor   TEXT NOT NULL DEFAULT '',   -- the last recipient done
    refusals TEXT NOT NULL DEFAULT '{}', -- JSON: channels that have turned the event out
    turn     INTEGER NOT NULL,
    node     TEXT NOT NULL               -- the one whose channels it was planned with
);
CREATE INDEX expansions_by_event ON expansions (event_id);
CREATE INDEX expansions_by_subject ON expansions (tenant, subject) WHERE subject IS NOT NULL;
CREATE INDEX expansions_by_turn ON expansions (turn);

CREATE TABLE escalations (
    event_id  INTEGER NOT NULL,
    number    INTEGER NOT NULL,
    tenant    TEXT NOT NULL,
    subject   TEXT,
    due_at    REAL NOT NULL,
    targets   TEXT NOT NULL,  -- JSON
    if_unread INTEGER NOT NULL,
    state     TEXT NOT NULL,
    node      TEXT NOT NULL,
    PRIMARY KEY (event_id, number)
);
CREATE INDEX escalations_by_time ON escalations (due_at) WHERE state = 'waiting';
CREATE INDEX escalations_by_subject ON escalations (tenant, subject) WHERE state = 'waiting';

CREATE TABLE storms (
    tenant  TEXT NOT NULL,
    route   TEXT NOT NULL,
    events  INTEGER NOT NULL,
    ends_at REAL NOT NULL,
    PRIMARY KEY (tenant, route)
) WITHOUT ROWID;

CREATE TABLE holds (
    delivery_id INTEGER PRIMARY KEY,
    tenant      TEXT NOT NULL,
    recipient   TEXT NOT NULL,
    release_at  REAL NOT NULL,
    latest      REAL NOT NULL,
    digest_key  TEXT,
    patience    REAL NOT NULL,
    bulk        INTEGER NOT NULL,
    due_at      REAL NOT NULL  -- release_at, or later while it waits for its digest
);
CREATE INDEX holds_by_time ON holds (due_at/*, delivery_id*/);
CREATE INDEX holds_by_digest ON holds (tenant, recipient, digest_key) WHERE digest_key IS NOT NULL;

-- The queued deliveries of all channels. Its times are by the steady clock.
CREATE TABLE queue (
    position    INTEGER PRIMARY KEY,
    delivery_id INTEGER NOT NULL UNIQUE,
    tenant      TEXT NOT NULL,
    event_id    INTEGER NOT NULL,
    channel     TEXT NOT NULL,
    service     TEXT NOT NULL,
    address     TEXT NOT NULL,
    pool        TEXT,              -- whose limit its event counts against; NULL once withdrawn
    bulk        INTEGER NOT NULL,  -- part of a large audience
    behind      INTEGER NOT NULL,  -- an earlier one to this address has to go first
    queued_at   REAL NOT NULL,
    expires_at  REAL NOT NULL,     -- less its channel's pauses, so that resuming changes no row
    wait_until  REAL,
    faulted     INTEGER NOT NULL DEFAULT 0,  -- it waits because of a channel fault
    attempts    INTEGER NOT NULL DEFAULT 0,
    fallback_tried INTEGER NOT NULL DEFAULT 0,
    claim       INTEGER,
    node        TEXT,              -- whose claim it is
    lease_until REAL,              -- by the database's clock
    withdrawn   TEXT               -- the reason it ends with, unless the running send succeeds
);
CREATE INDEX queue_ready ON queue (channel, service, bulk/*, position*/)
    WHERE claim IS NULL AND wait_until IS NULL AND behind = 0 AND pool != ':intake';
CREATE INDEX queue_waiting ON queue (channel, wait_until) WHERE wait_until IS NOT NULL;
CREATE INDEX queue_claimed ON queue (channel) WHERE claim IS NOT NULL;
CREATE INDEX queue_by_expiry ON queue (channel, expires_at/*, position*/);
CREATE INDEX queue_by_address ON queue (channel, address, behind/*, position*/);

-- One row for each event with queued deliveries: what queue_limit counts.
CREATE TABLE places (
    channel    TEXT NOT NULL,
    pool       TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    event_id   INTEGER NOT NULL,
    deliveries INTEGER NOT NULL,
    PRIMARY KEY (channel, pool, tenant, event_id)
) WITHOUT ROWID;

CREATE TABLE place_counts (
    channel TEXT NOT NULL,
    pool    TEXT NOT NULL,
    tenant  TEXT NOT NULL,
    total   INTEGER NOT NULL,
    PRIMARY KEY (channel, pool, tenant)
) WITHOUT ROWID;

CREATE TRIGGER queue_entered AFTER INSERT ON queue BEGIN
    INSERT INTO places VALUES (NEW.channel, NEW.pool, NEW.tenant, NEW.event_id, 1)
        ON CONFLICT (channel, pool, tenant, event_id)
        DO UPDATE SET deliveries = places.deliveries + 1;
END;
CREATE TRIGGER queue_moved AFTER UPDATE OF pool ON queue BEGIN
    UPDATE places SET deliveries = deliveries - 1
        WHERE (channel, pool, tenant, event_id) = (OLD.channel, OLD.pool, OLD.tenant, OLD.event_id);
    INSERT INTO places
        SELECT NEW.channel, NEW.pool, NEW.tenant, NEW.event_id, 1 WHERE NEW.pool IS NOT NULL
        ON CONFLICT (channel, pool, tenant, event_id)
        DO UPDATE SET deliveries = places.deliveries + 1;
END;
CREATE TRIGGER queue_left AFTER DELETE ON queue BEGIN
    UPDATE places SET deliveries = deliveries - 1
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
CREATE TRIGGER place_taken AFTER INSERT ON places BEGIN
    INSERT INTO place_counts VALUES (NEW.channel, NEW.pool, NEW.tenant, 1)
        ON CONFLICT (channel, pool, tenant) DO UPDATE SET total = place_counts.total + 1;
END;
CREATE TRIGGER place_freed AFTER UPDATE ON places WHEN NEW.deliveries = 0 BEGIN
    DELETE FROM places
        WHERE (channel, pool, tenant, event_id) = (NEW.channel, NEW.pool, NEW.tenant, NEW.event_id);
    UPDATE place_counts SET total = total - 1
        WHERE (channel, pool, tenant) = (NEW.channel, NEW.pool, NEW.tenant);
END;


-- What is remembered of each channel, by its id

CREATE TABLE pauses (
    channel TEXT PRIMARY KEY,
    since   REAL,          -- NULL once it has been resumed
    total   REAL NOT NULL  -- the seconds of all its pauses that are over
) WITHOUT ROWID;

-- Kept for one period of a channel's rate.
CREATE TABLE ended_sends (
    channel  TEXT NOT NULL,
    ended_at REAL NOT NULL
);
CREATE INDEX ended_sends_by_time ON ended_sends (channel, ended_at);

CREATE TABLE outages (
    channel TEXT NOT NULL,
    service TEXT NOT NULL,
    since   REAL NOT NULL,
    PRIMARY KEY (channel, service)
) WITHOUT ROWID;

CREATE TABLE waits (
    channel TEXT NOT NULL,
    scope   TEXT NOT NULL,
    name    TEXT NOT NULL,     -- the address or service
    until   REAL NOT NULL,
    strikes INTEGER NOT NULL,  -- throttles since the last success
    PRIMARY KEY (channel, scope, name)
) WITHOUT ROWID;

CREATE TABLE addresses (
    channel    TEXT NOT NULL,
    address    TEXT NOT NULL,
    moved_to   TEXT,
    off_since  REAL,
    off_detail TEXT,
    PRIMARY KEY (address, channel)
) WITHOUT ROWID;

CREATE TABLE channel_values (
    channel TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (channel, name)
);


-- The inbox

CREATE TABLE subjects (
    tenant         TEXT NOT NULL,
    subject        TEXT NOT NULL,
    data           TEXT NOT NULL,  -- JSON
    hidden         INTEGER NOT NULL,
    visible_to     TEXT NOT NULL,  -- JSON
    resolved_up_to INTEGER NOT NULL,
    PRIMARY KEY (tenant, subject)
);

CREATE TABLE inbox (
    id         INTEGER PRIMARY KEY,
    tenant     TEXT NOT NULL,
    recipient  TEXT NOT NULL,
    event_id   INTEGER NOT NULL,
    subject    TEXT,
    created_at REAL NOT NULL,
    read_at    REAL,
    actionable INTEGER NOT NULL,
    open       INTEGER NOT NULL,
    hidden     INTEGER NOT NULL,
    UNIQUE (event_id, recipient)
);
CREATE INDEX inbox_pages ON inbox (tenant, recipient, hidden, created_at/*, id*/);
CREATE INDEX inbox_by_subject ON inbox (tenant, subject) WHERE subject IS NOT NULL;
CREATE INDEX inbox_read ON inbox (read_at) WHERE read_at IS NOT NULL AND open = 0;

CREATE TABLE inbox_counts (
    tenant    TEXT NOT NULL,
    recipient TEXT NOT NULL,
    unread    INTEGER NOT NULL,
    open      INTEGER NOT NULL,
    PRIMARY KEY (tenant, recipient)
) WITHOUT ROWID;

CREATE TRIGGER inbox_row_added AFTER INSERT ON inbox BEGIN
    INSERT INTO inbox_counts
        VALUES (NEW.tenant, NEW.recipient, 1 - NEW.hidden, NEW.open * (1 - NEW.hidden))
        ON CONFLICT (tenant, recipient) DO UPDATE
        SET unread = inbox_counts.unread + excluded.unread, open = inbox_counts.open + excluded.open;
END;
CREATE TRIGGER inbox_row_changed AFTER UPDATE ON inbox BEGIN
    UPDATE inbox_counts SET
        unread = unread + CASE WHEN NEW.read_at IS NULL THEN 1 - NEW.hidden ELSE 0 END
                        - CASE WHEN OLD.read_at IS NULL THEN 1 - OLD.hidden ELSE 0 END,
        open = open + NEW.open * (1 - NEW.hidden) - OLD.open * (1 - OLD.hidden)
        WHERE tenant = NEW.tenant AND recipient = NEW.recipient;
END;
CREATE TRIGGER inbox_row_removed AFTER DELETE ON inbox BEGIN
    UPDATE inbox_counts SET
        unread = unread - CASE WHEN OLD.read_at IS NULL THEN 1 - OLD.hidden ELSE 0 END,
        open = open - OLD.open * (1 - OLD.hidden)
        WHERE tenant = OLD.tenant AND recipient = OLD.recipient;
    DELETE FROM events WHERE id = OLD.event_id AND archived = 1
        AND NOT EXISTS (SELECT 1 FROM inbox WHERE event_id = OLD.event_id);
END;
