CREATE FUNCTION delivery_added() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    INSERT INTO tallies VALUES (NEW.channel, NEW.status, 1)
        ON CONFLICT (channel, status) DO UPDATE SET total = tallies.total + 1; RETURN NULL; END $$;

CREATE FUNCTION delivery_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    UPDATE tallies SET total = total - 1
        WHERE channel = OLD.channel AND status = OLD.status AND OLD.purged = 0;
    INSERT INTO tallies SELECT NEW.channel, NEW.status, 1 WHERE NEW.purged = 0
        ON CONFLICT (channel, status) DO UPDATE SET total = tallies.total + 1; RETURN NULL; END $$;

CREATE FUNCTION delivery_removed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    UPDATE tallies SET total = total - 1
        WHERE channel = OLD.channel AND status = OLD.status AND OLD.purged = 0; RETURN NULL; END $$;

CREATE FUNCTION inbox_row_added() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    INSERT INTO inbox_counts
        VALUES (NEW.tenant, NEW.recipient, 1 - NEW.hidden, NEW.open * (1 - NEW.hidden))
        ON CONFLICT (tenant, recipient) DO UPDATE
        SET unread = inbox_counts.unread + excluded.unread, open = inbox_counts.open + excluded.open; RETURN NULL; END $$;

CREATE FUNCTION inbox_row_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    UPDATE inbox_counts SET
        unread = unread + CASE WHEN NEW.read_at IS NULL THEN 1 - NEW.hidden ELSE 0 END
                        - CASE WHEN OLD.read_at IS NULL THEN 1 - OLD.hidden ELSE 0 END,
        open = open + NEW.open * (1 - NEW.hidden) - OLD.open * (1 - OLD.hidden)
        WHERE tenant = NEW.tenant AND recipient = NEW.recipient; RETURN NULL; END $$;

CREATE FUNCTION inbox_row_removed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    UPDATE inbox_counts SET
        unread = unread - CASE WHEN OLD.read_at IS NULL THEN 1 - OLD.hidden ELSE 0 END,
        open = open - OLD.open * (1 - OLD.hidden)
        WHERE tenant = OLD.tenant AND recipient = OLD.recipient;
    DELETE FROM events WHERE id = OLD.event_id AND archived = 1
        AND NOT EXISTS (SELECT 1 FROM inbox WHERE event_id = OLD.event_id); RETURN NULL; END $$;

CREATE FUNCTION place_freed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    DELETE FROM places
        WHERE (channel, pool, tenant, event_id) = (NEW.channel, NEW.pool, NEW.tenant, NEW.event_id);
    UPDATE place_counts SET total = total - 1
        WHERE (channel, pool, tenant) = (NEW.channel, NEW.pool, NEW.tenant); RETURN NULL; END $$;

CREATE FUNCTION place_taken() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    INSERT INTO place_counts VALUES (NEW.channel, NEW.pool, NEW.tenant, 1)
        ON CONFLICT (channel, pool, tenant) DO UPDATE SET total = place_counts.total + 1; RETURN NULL; END $$;

CREATE FUNCTION queue_entered() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    INSERT INTO places VALUES (NEW.channel, NEW.pool, NEW.tenant, NEW.event_id, 1)
        ON CONFLICT (channel, pool, tenant, event_id)
        DO UPDATE SET deliveries = places.deliveries + 1; RETURN NULL; END $$;

CREATE FUNCTION queue_left() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    UPDATE places SET deliveries = deliveries - 1
        WHERE (channel, pool, tenant, event_id) = (OLD.channel, OLD.pool, OLD.tenant, OLD.event_id);
    
    UPDATE queue SET behind = 0
        WHERE position = (
            SELECT min(position) FROM queue
            WHERE channel = OLD.channel AND address = OLD.address AND behind = 1)
        AND NOT EXISTS (
            SELECT 1 FROM queue AS earlier
            WHERE channel = OLD.channel AND address = OLD.address AND behind = 0
            AND earlier.position < queue.position); RETURN NULL; END $$;

CREATE FUNCTION queue_moved() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    UPDATE places SET deliveries = deliveries - 1
        WHERE (channel, pool, tenant, event_id) = (OLD.channel, OLD.pool, OLD.tenant, OLD.event_id);
    INSERT INTO places
        SELECT NEW.channel, NEW.pool, NEW.tenant, NEW.event_id, 1 WHERE NEW.pool IS NOT NULL
        ON CONFLICT (channel, pool, tenant, event_id)
        DO UPDATE SET deliveries = places.deliveries + 1; RETURN NULL; END $$;

CREATE TABLE addresses (
    channel text NOT NULL COLLATE pg_catalog."C",
    address text NOT NULL COLLATE pg_catalog."C",
    moved_to text COLLATE pg_catalog."C",
    off_since double precision,
    off_detail text COLLATE pg_catalog."C"
);

CREATE TABLE channel_values (
    channel text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE counters (
    name text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL
);

CREATE TABLE deliveries (
    id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    event_id bigint NOT NULL,
    channel text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C",
    address text COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    reason text COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C",
    step bigint NOT NULL,
    is_digest bigint NOT NULL,
    via text COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    carrier bigint,
    heard bigint NOT NULL,
    progress text COLLATE pg_catalog."C",
    attempts text COLLATE pg_catalog."C",
    finished_at double precision,
    fallback_from text COLLATE pg_catalog."C",
    fallback_due bigint NOT NULL,
    purged bigint DEFAULT 0 NOT NULL
);

CREATE TABLE devices (
    id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C",
    endpoint text NOT NULL COLLATE pg_catalog."C",
    subscription text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL
);

CREATE TABLE duties (
    name text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    held_until double precision NOT NULL
);

CREATE TABLE ended_sends (
    channel text NOT NULL COLLATE pg_catalog."C",
    ended_at double precision NOT NULL
);

CREATE TABLE escalations (
    event_id bigint NOT NULL,
    number bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    due_at double precision NOT NULL,
    targets text NOT NULL COLLATE pg_catalog."C",
    if_unread bigint NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE events (
    id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    publisher text NOT NULL COLLATE pg_catalog."C",
    type text COLLATE pg_catalog."C",
    actor text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    document text NOT NULL COLLATE pg_catalog."C",
    note text COLLATE pg_catalog."C",
    acknowledged_at double precision,
    acknowledged_by text COLLATE pg_catalog."C",
    archived bigint DEFAULT 0 NOT NULL
);

CREATE TABLE expansions (
    id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    event_id bigint NOT NULL,
    step bigint NOT NULL,
    subject text COLLATE pg_catalog."C",
    targets text NOT NULL COLLATE pg_catalog."C",
    avoid text NOT NULL COLLATE pg_catalog."C",
    cursor text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    refusals text DEFAULT '{}'::text NOT NULL COLLATE pg_catalog."C",
    turn bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C"
);

CREATE SEQUENCE highest_id
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE holds (
    delivery_id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C",
    release_at double precision NOT NULL,
    latest double precision NOT NULL,
    digest_key text COLLATE pg_catalog."C",
    patience double precision NOT NULL,
    bulk bigint NOT NULL,
    due_at double precision NOT NULL
);

CREATE TABLE idempotency_keys (
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL COLLATE pg_catalog."C",
    event_ids text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL
);

CREATE TABLE inbox (
    id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C",
    event_id bigint NOT NULL,
    subject text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    read_at double precision,
    actionable bigint NOT NULL,
    open bigint NOT NULL,
    hidden bigint NOT NULL
);

CREATE TABLE inbox_counts (
    tenant text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C",
    unread bigint NOT NULL,
    open bigint NOT NULL
);

CREATE TABLE installation (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE memberships (
    tenant text NOT NULL COLLATE pg_catalog."C",
    group_id text NOT NULL COLLATE pg_catalog."C",
    is_group bigint NOT NULL,
    member text NOT NULL COLLATE pg_catalog."C",
    from_config bigint NOT NULL
);

CREATE TABLE nodes (
    id text NOT NULL COLLATE pg_catalog."C",
    channels text NOT NULL COLLATE pg_catalog."C",
    alive_until double precision NOT NULL
);

CREATE TABLE outages (
    channel text NOT NULL COLLATE pg_catalog."C",
    service text NOT NULL COLLATE pg_catalog."C",
    since double precision NOT NULL
);

CREATE TABLE passes (
    id bigint NOT NULL,
    token_hash text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE pauses (
    channel text NOT NULL COLLATE pg_catalog."C",
    since double precision,
    total double precision NOT NULL
);

CREATE TABLE place_counts (
    channel text NOT NULL COLLATE pg_catalog."C",
    pool text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    total bigint NOT NULL
);

CREATE TABLE places (
    channel text NOT NULL COLLATE pg_catalog."C",
    pool text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    event_id bigint NOT NULL,
    deliveries bigint NOT NULL
);

CREATE TABLE queue (
    "position" bigint NOT NULL,
    delivery_id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    event_id bigint NOT NULL,
    channel text NOT NULL COLLATE pg_catalog."C",
    service text NOT NULL COLLATE pg_catalog."C",
    address text NOT NULL COLLATE pg_catalog."C",
    pool text COLLATE pg_catalog."C",
    bulk bigint NOT NULL,
    behind bigint NOT NULL,
    queued_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    wait_until double precision,
    faulted bigint DEFAULT 0 NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    fallback_tried bigint DEFAULT 0 NOT NULL,
    claim bigint,
    node text COLLATE pg_catalog."C",
    lease_until double precision,
    withdrawn text COLLATE pg_catalog."C"
);

CREATE TABLE recipients (
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    profile text NOT NULL COLLATE pg_catalog."C",
    chosen text DEFAULT '{}'::text NOT NULL COLLATE pg_catalog."C",
    from_config bigint NOT NULL
);

CREATE TABLE schema_version (
    version integer
);

CREATE TABLE storms (
    tenant text NOT NULL COLLATE pg_catalog."C",
    route text NOT NULL COLLATE pg_catalog."C",
    events bigint NOT NULL,
    ends_at double precision NOT NULL
);

CREATE TABLE subjects (
    tenant text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL COLLATE pg_catalog."C",
    hidden bigint NOT NULL,
    visible_to text NOT NULL COLLATE pg_catalog."C",
    resolved_up_to bigint NOT NULL
);

CREATE TABLE tallies (
    channel text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    total bigint NOT NULL
);

CREATE TABLE tenants (
    id text NOT NULL COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    base_url text COLLATE pg_catalog."C",
    app_scheme text COLLATE pg_catalog."C",
    language text COLLATE pg_catalog."C",
    from_config bigint NOT NULL
);

CREATE TABLE type_versions (
    name text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    definition text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE waits (
    channel text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    until double precision NOT NULL,
    strikes bigint NOT NULL
);

INSERT INTO addresses VALUES
	('mail', 'mail:eve', NULL, 1799746260, '550 the account is closed');

INSERT INTO channel_values VALUES
	('', 'vapid_key', '-----BEGIN PRIVATE KEY-----
MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgtl6HP2o+dfFgKpX7
z0zgMjy5uZsOMbBgsADLs0qr0pihRANCAAQ88VM+aOYTFGWcA2R6PmG+TNs65u/t
j7Wzu3K+uDhSKFnn5PzjxQR16UfvecSYZoK06Sl4p2OCQKzSWr+A9xIC
-----END PRIVATE KEY-----
');

INSERT INTO counters VALUES
	('web_push_dropped', 1);

INSERT INTO deliveries VALUES
	(32518800000006, 'default', 32518800000005, 'mail', 'dee', 'mail:dee', 'merged', NULL, '', 0, 0, NULL, NULL, 32520600000000, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32518800000007, 'default', 32518800000005, 'tg', 'dee', 'tg:dee', 'queued', NULL, '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000014, 'default', 32524200000013, 'mail', 'ben', 'mail:ben', 'cancelled', 'replaced', 'by event 32524200000017', 0, 0, NULL, 'doc/1', NULL, 0, NULL, NULL, 1799749800, NULL, 0, 0),
	(32520660000002, 'default', 32520660000001, 'push', 'ana', 'device:32518800000001', 'dropped', 'queue_full', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000003, 'default', 32520660000001, 'push', 'ana', 'device:32518800000002', 'dropped', 'queue_full', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000009, 'default', 32520660000006, 'inbox', 'ana', 'ana', 'sent', 'stored', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000008, 'default', 32520660000006, 'mail', 'ana', 'mail:ana', 'sent', 'accepted', '', 0, 0, NULL, NULL, NULL, 1, NULL, '[[1799746260.0,0.0,"sent","",""]]', 1799746260, NULL, 0, 0),
	(32520660000016, 'default', 32520660000012, 'inbox', 'ana', 'ana', 'sent', 'stored', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000017, 'default', 32520660000012, 'mail', 'ben', NULL, 'skipped', 'preference', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000018, 'default', 32520660000012, 'inbox', 'ben', 'ben', 'sent', 'stored', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000015, 'default', 32520660000012, 'mail', 'ana', 'mail:ana', 'sent', 'accepted', '', 0, 0, NULL, NULL, NULL, 1, NULL, '[[1799746260.0,0.0,"sent","",""]]', 1799746260, NULL, 0, 0),
	(32520660000023, 'default', 32520660000021, 'inbox', 'ana', 'ana', 'sent', 'stored', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000026, 'north', 32520660000024, 'inbox', 'ana', 'ana', 'sent', 'stored', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, 1799746260, NULL, 0, 0),
	(32520660000028, 'default', 32520660000027, 'mail', 'ben', 'mail:ben', 'dead', 'rejected', '550 no such mailbox', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799746260.0,0.0,"rejected","550 no such mailbox",""]]', 1799746260, NULL, 0, 0),
	(32520660000033, 'default', 32520660000032, 'mail', 'eve', 'mail:eve', 'dead', 'address_gone', '550 the account is closed', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799746260.0,0.0,"address_gone","550 the account is closed",""]]', 1799746260, NULL, 0, 0),
	(32520660000038, 'default', 32520660000037, 'mail', 'fay', 'mail:fay', 'merged', NULL, '', 0, 0, NULL, NULL, 32522400000000, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32520660000042, 'default', 32520660000041, 'mail', 'fay', 'mail:fay', 'merged', NULL, '', 0, 0, NULL, NULL, 32522400000000, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000018, 'default', 32524200000017, 'mail', 'ben', 'mail:ben', 'held', 'debounce', '', 0, 0, NULL, 'doc/1', NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32522400000000, 'default', 32520660000041, 'mail', 'fay', 'mail:fay', 'sent', 'accepted', '', 0, 1, NULL, NULL, NULL, 1, NULL, '[[1799748000.0,0.0,"sent","",""]]', 1799748000, NULL, 0, 0),
	(32520660000040, 'default', 32520660000039, 'mail', 'gus', 'mail:gus', 'merged', NULL, '', 0, 0, NULL, NULL, 32524200000000, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32520660000044, 'default', 32520660000043, 'mail', 'gus', 'mail:gus', 'merged', NULL, '', 0, 0, NULL, NULL, 32524200000000, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000020, 'default', 32524200000019, 'mail', 'cy', 'mail:cy', 'held', 'quiet_hours', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000000, 'default', 32520660000043, 'mail', 'gus', 'mail:gus', 'queued', NULL, '450 greylisted', 0, 1, NULL, NULL, NULL, 0, NULL, '[[1799749800.0,0.0,"try_later","450 greylisted",""]]', NULL, NULL, 0, 0),
	(32524200000004, 'default', 32524200000003, 'mail', 'ben', 'mail:ben', 'queued', NULL, '450 greylisted', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799749800.0,0.0,"try_later","450 greylisted",""]]', NULL, NULL, 0, 0),
	(32524200000008, 'default', 32524200000007, 'hook', '', 'desk', 'queued', NULL, '429', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799749800.0,0.0,"throttled","429",""]]', NULL, NULL, 0, 0),
	(32524200000012, 'default', 32524200000011, 'mail', 'ben', 'mail:ben', 'held', 'schedule', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000016, 'default', 32524200000015, 'mail', 'cy', 'mail:cy', 'held', 'quiet_hours', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000022, 'default', 32524200000021, 'mail', 'ben', 'mail:ben', 'sent', 'accepted', '', 0, 0, NULL, NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000026, 'default', 32524200000025, 'mail', 'ben', 'mail:ben', 'sent', 'accepted', '', 0, 0, NULL, NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000030, 'default', 32524200000029, 'mail', 'ben', 'mail:ben', 'held', 'storm', '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000032, 'default', 32524200000031, 'mail', 'ben', 'mail:ben', 'sent', 'accepted', '', 0, 0, NULL, NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000036, 'default', 32524200000035, 'tg', 'ben', 'tg:ben', 'queued', NULL, '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000039, 'default', 32524200000038, 'sms', 'ben', 'sms:ben', 'queued', NULL, 'the provider is down', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799749800.0,0.0,"channel_fault","the provider is down",""]]', NULL, NULL, 0, 0),
	(32524200000044, 'default', 32524200000043, 'push', 'ana', 'device:32518800000001', 'queued', NULL, 'busy', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799749800.0,0.0,"try_later","busy",""]]', NULL, NULL, 0, 0),
	(32524200000045, 'default', 32524200000043, 'push', 'ana', 'device:32518800000002', 'queued', NULL, 'busy', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799749800.0,0.0,"try_later","busy",""]]', NULL, NULL, 0, 0),
	(32524200000050, 'default', 32524200000049, 'push', 'ana', 'device:32518800000001', 'queued', NULL, '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000051, 'default', 32524200000049, 'push', 'ana', 'device:32518800000002', 'queued', NULL, '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000055, 'default', 32524200000054, 'chat', 'ben', 'chat:ben', 'queued', NULL, '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000059, 'default', 32524200000058, 'chat', 'ben', 'chat:ben', 'queued', NULL, '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000062, 'north', 32524200000061, 'chat', 'ana', 'chat:ana-north', 'queued', NULL, '', 0, 0, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0),
	(32524200000065, 'default', 32524200000064, 'pager', 'ben', 'pager:ben', 'dead', 'rejected', '550 no such mailbox', 0, 0, NULL, NULL, NULL, 0, NULL, '[[1799749800.0,0.0,"rejected","550 no such mailbox",""]]', 1799749800, NULL, 1, 0),
	(32524200000075, 'default', 32524200000069, 'mail', 'p004', 'mail:p004', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000076, 'default', 32524200000069, 'mail', 'p005', 'mail:p005', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000077, 'default', 32524200000069, 'mail', 'p006', 'mail:p006', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000079, 'default', 32524200000069, 'mail', 'p008', 'mail:p008', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000071, 'default', 32524200000069, 'mail', 'p000', 'mail:p000', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000072, 'default', 32524200000069, 'mail', 'p001', 'mail:p001', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000073, 'default', 32524200000069, 'mail', 'p002', 'mail:p002', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000074, 'default', 32524200000069, 'mail', 'p003', 'mail:p003', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000078, 'default', 32524200000069, 'mail', 'p007', 'mail:p007', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000080, 'default', 32524200000069, 'mail', 'p009', 'mail:p009', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000081, 'default', 32524200000069, 'mail', 'p010', 'mail:p010', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000082, 'default', 32524200000069, 'mail', 'p011', 'mail:p011', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000083, 'default', 32524200000069, 'mail', 'p012', 'mail:p012', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000084, 'default', 32524200000069, 'mail', 'p013', 'mail:p013', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000085, 'default', 32524200000069, 'mail', 'p014', 'mail:p014', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000086, 'default', 32524200000069, 'mail', 'p015', 'mail:p015', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000087, 'default', 32524200000069, 'mail', 'p016', 'mail:p016', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000088, 'default', 32524200000069, 'mail', 'p017', 'mail:p017', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000089, 'default', 32524200000069, 'mail', 'p018', 'mail:p018', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000090, 'default', 32524200000069, 'mail', 'p019', 'mail:p019', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000091, 'default', 32524200000069, 'mail', 'p020', 'mail:p020', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000092, 'default', 32524200000069, 'mail', 'p021', 'mail:p021', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000093, 'default', 32524200000069, 'mail', 'p022', 'mail:p022', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000094, 'default', 32524200000069, 'mail', 'p023', 'mail:p023', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000095, 'default', 32524200000069, 'mail', 'p024', 'mail:p024', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000096, 'default', 32524200000069, 'mail', 'p025', 'mail:p025', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000097, 'default', 32524200000069, 'mail', 'p026', 'mail:p026', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000098, 'default', 32524200000069, 'mail', 'p027', 'mail:p027', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000099, 'default', 32524200000069, 'mail', 'p028', 'mail:p028', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000100, 'default', 32524200000069, 'mail', 'p029', 'mail:p029', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000101, 'default', 32524200000069, 'mail', 'p030', 'mail:p030', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000102, 'default', 32524200000069, 'mail', 'p031', 'mail:p031', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000103, 'default', 32524200000069, 'mail', 'p032', 'mail:p032', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000104, 'default', 32524200000069, 'mail', 'p033', 'mail:p033', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000105, 'default', 32524200000069, 'mail', 'p034', 'mail:p034', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000106, 'default', 32524200000069, 'mail', 'p035', 'mail:p035', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000107, 'default', 32524200000069, 'mail', 'p036', 'mail:p036', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000108, 'default', 32524200000069, 'mail', 'p037', 'mail:p037', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000109, 'default', 32524200000069, 'mail', 'p038', 'mail:p038', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0),
	(32524200000110, 'default', 32524200000069, 'mail', 'p039', 'mail:p039', 'sent', 'accepted', '', 0, 0, '["all"]', NULL, NULL, 1, NULL, '[[1799749800.0,0.0,"sent","",""]]', 1799749800, NULL, 0, 0);

INSERT INTO devices VALUES
	(32518800000001, 'default', 'ana', 'service/phone', '{"endpoint":"service/phone","keys":{"p256dh":"a","auth":"b"}}', 1799744400),
	(32518800000002, 'default', 'ana', 'service/laptop', '{"endpoint":"service/laptop","keys":{"p256dh":"a","auth":"b"}}', 1799744400);

INSERT INTO duties VALUES
	('pruning', 'format-1', 1798554517.576913),
	('background of mail', 'format-1', 1798554517.576913),
	('background of chat', 'format-1', 1798554517.576913),
	('background of hook', 'format-1', 1798554517.576913),
	('background of tg', 'format-1', 1798554517.576913),
	('background of sms', 'format-1', 1798554517.576913),
	('background of pager', 'format-1', 1798554517.576913),
	('background of push', 'format-1', 1798554517.576913);

INSERT INTO escalations VALUES
	(32524200000031, 1, 'default', NULL, 1799751600, '[["step 1",["group:leads"],["mail"],null,0.0]]', 0, 'waiting', 'format-1');

INSERT INTO events VALUES
	(32518800000005, 'default', 'admin', NULL, NULL, 1799744400, '{"title":"Outlived its digest","to":["dee"],"channels":["mail","tg"]}', NULL, NULL, NULL, 0),
	(32520660000001, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Dropped","to":["ana"],"channels":["push"]}', NULL, NULL, NULL, 0),
	(32520660000004, 'default', '', 'tidings.push.dropped', NULL, 1799746260, '{"title":"Push messages dropped on push","body":"Messages were dropped because the push queue was full (queue_limit).","priority":"high","payload":{"channel":"push","service":"","count":1}}', 'It reached nobody: it has no audience of its own, and no route gave it one.', NULL, NULL, 0),
	(32520660000006, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Read","body":"Café \u0000 😀","to":["ana"],"channels":["mail","inbox"]}', NULL, NULL, NULL, 0),
	(32520660000012, 'default', 'admin', 'shop.paid', NULL, 1799746260, '{"to":["ana","ben"],"channels":["mail","inbox"],"payload_version":1,"declared":true}', NULL, NULL, NULL, 0),
	(32520660000021, 'default', 'shop', NULL, NULL, 1799746260, '{"title":"Once","to":["ana"],"channels":["inbox"]}', NULL, NULL, NULL, 0),
	(32520660000024, 'north', 'north', NULL, NULL, 1799746260, '{"title":"North''s inbox","to":["ana"],"channels":["inbox"]}', NULL, NULL, NULL, 0),
	(32520660000027, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Refused","to":["ben"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32520660000031, 'default', '', 'tidings.dead_letters', NULL, 1799746260, '{"title":"Dead letters on mail","body":"The latest died because the provider refused this message. See: tidings dead list","priority":"high","payload":{"channel":"mail","service":"","count":1}}', 'It reached nobody: it has no audience of its own, and no route gave it one.', NULL, NULL, 0),
	(32520660000032, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Gone","to":["eve"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32520660000036, 'default', '', 'tidings.address.off', NULL, 1799746260, '{"title":"Address switched off on mail","body":"550 the account is closed. See: tidings status","payload":{"channel":"mail","service":"","count":1}}', 'It reached nobody: it has no audience of its own, and no route gave it one.', NULL, NULL, 0),
	(32520660000037, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Sent digest 1","to":["fay"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32520660000039, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Queued digest 1","to":["gus"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32520660000041, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Sent digest 2","to":["fay"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32520660000043, 'default', 'admin', NULL, NULL, 1799746260, '{"title":"Queued digest 2","to":["gus"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32522400000002, 'default', '', 'tidings.dead_letters', NULL, 1799748000, '{"title":"Dead letters on mail","body":"The latest died because the address no longer exists. See: tidings dead list","priority":"high","payload":{"channel":"mail","service":"","count":1}}', 'It reached nobody: it has no audience of its own, and no route gave it one.', NULL, NULL, 0),
	(32524200000003, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Retry","to":["ben"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32524200000007, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Retry-After","channels":["hook"]}', NULL, NULL, NULL, 0),
	(32524200000011, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Scheduled","to":["ben"],"channels":["mail"],"send_at":1799753400.0}', NULL, NULL, NULL, 0),
	(32524200000013, 'default', 'admin', 'doc.edited', NULL, 1799749800, '{"to":["ben"],"channels":["mail"],"payload":{"n":1},"payload_version":1,"declared":true,"subject":["doc","1"]}', NULL, NULL, NULL, 0),
	(32524200000015, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Quiet 1","to":["cy"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32524200000017, 'default', 'admin', 'doc.edited', NULL, 1799749800, '{"to":["ben"],"channels":["mail"],"payload":{"n":2},"payload_version":1,"declared":true,"subject":["doc","1"]}', NULL, NULL, NULL, 0),
	(32524200000019, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Quiet 2","to":["cy"],"channels":["mail"]}', NULL, NULL, NULL, 0),
	(32524200000021, 'default', 'admin', 'disk.full', NULL, 1799749800, '{"title":"Disk 1"}', NULL, NULL, NULL, 0),
	(32524200000025, 'default', 'admin', 'disk.full', NULL, 1799749800, '{"title":"Disk 2"}', NULL, NULL, NULL, 0),
	(32524200000029, 'default', 'admin', 'disk.full', NULL, 1799749800, '{"title":"Disk 3"}', NULL, NULL, NULL, 0),
	(32524200000031, 'default', 'admin', 'alert', NULL, 1799749800, '{"title":"Alert","wants_acknowledgement":true}', NULL, NULL, NULL, 0),
	(32524200000035, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Paused","to":["ben"],"channels":["tg"]}', NULL, NULL, NULL, 0),
	(32524200000038, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Behind an outage","to":["ben"],"channels":["sms"]}', NULL, NULL, NULL, 0),
	(32524200000042, 'default', '', 'tidings.breaker.opened', NULL, 1799749800, '{"title":"Channel sms is failing","body":"Its messages wait in the queue. The last error: the provider is down","priority":"high","payload":{"channel":"sms","service":"","count":1}}', 'It reached nobody: it has no audience of its own, and no route gave it one.', NULL, NULL, 0),
	(32524200000043, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Push retry","to":["ana"],"channels":["push"]}', NULL, NULL, NULL, 0),
	(32524200000049, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Push paused","to":["ana"],"channels":["push"]}', NULL, NULL, NULL, 0),
	(32524200000054, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Claimed","to":["ben"],"channels":["chat"]}', NULL, NULL, NULL, 0),
	(32524200000058, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Queued","to":["ben"],"channels":["chat"]}', NULL, NULL, NULL, 0),
	(32524200000061, 'north', 'north', NULL, NULL, 1799749800, '{"title":"North''s queued","to":["ana"],"channels":["chat"]}', NULL, NULL, NULL, 0),
	(32524200000064, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Fallback due","to":["ben"],"channels":["pager"]}', NULL, NULL, NULL, 0),
	(32524200000068, 'default', '', 'tidings.dead_letters', NULL, 1799749800, '{"title":"Dead letters on pager","body":"The latest died because the provider refused this message. See: tidings dead list","priority":"high","payload":{"channel":"pager","service":"","count":1}}', 'It reached nobody: it has no audience of its own, and no route gave it one.', NULL, NULL, 0),
	(32524200000069, 'default', 'admin', NULL, NULL, 1799749800, '{"title":"Broadcast","to":["group:all"],"channels":["mail"]}', NULL, NULL, NULL, 0);

INSERT INTO expansions VALUES
	(32524200000070, 'default', 32524200000069, 0, NULL, '[["the event",["group:all"],["mail"],null,0.0]]', '[]', 'p039', '{}', 32524200000151, 'format-1');

INSERT INTO holds VALUES
	(32524200000012, 'default', 'ben', 1799753400, 1799753400, NULL, 0, 0, 1799753400),
	(32524200000016, 'default', 'cy', 1799758800, 1799758800, 'quiet', 0, 0, 1799758800),
	(32524200000018, 'default', 'ben', 1799750400, 1799752200, 'category:doc', 300, 0, 1799750400),
	(32524200000020, 'default', 'cy', 1799758800, 1799758800, 'quiet', 0, 0, 1799758800),
	(32524200000030, 'default', 'ben', 1799750400, 1799750400, 'storm:98e5b986a32acb47', 0, 0, 1799750400);

INSERT INTO idempotency_keys VALUES
	('default', 'order-7', '8c85042809f30a10da289cb9f024bf75988475ec104dcb619e74dc82cafe6b95', '[32520660000021]', 1799746260);

INSERT INTO inbox VALUES
	(32520660000007, 'default', 'ana', 32520660000006, NULL, 1799746260, 1799746260, 0, 0, 0),
	(32520660000013, 'default', 'ana', 32520660000012, NULL, 1799746260, NULL, 0, 0, 0),
	(32520660000014, 'default', 'ben', 32520660000012, NULL, 1799746260, NULL, 0, 0, 0),
	(32520660000022, 'default', 'ana', 32520660000021, NULL, 1799746260, NULL, 0, 0, 0),
	(32520660000025, 'north', 'ana', 32520660000024, NULL, 1799746260, NULL, 0, 0, 0);

INSERT INTO inbox_counts VALUES
	('default', 'ben', 1, 0),
	('default', 'ana', 2, 0),
	('north', 'ana', 1, 0);

INSERT INTO installation VALUES
	('signing_secret', 'j631SbW1phGEciSDubrl_7eadcqhmsd8YTDaKUINCCs'),
	('id', '7dde47a9a8f3');

INSERT INTO memberships VALUES
	('default', 'all', 0, 'p000', 0),
	('default', 'all', 0, 'p001', 0),
	('default', 'all', 0, 'p002', 0),
	('default', 'all', 0, 'p003', 0),
	('default', 'all', 0, 'p004', 0),
	('default', 'all', 0, 'p005', 0),
	('default', 'all', 0, 'p006', 0),
	('default', 'all', 0, 'p007', 0),
	('default', 'all', 0, 'p008', 0),
	('default', 'all', 0, 'p009', 0),
	('default', 'all', 0, 'p010', 0),
	('default', 'all', 0, 'p011', 0),
	('default', 'all', 0, 'p012', 0),
	('default', 'all', 0, 'p013', 0),
	('default', 'all', 0, 'p014', 0),
	('default', 'all', 0, 'p015', 0),
	('default', 'all', 0, 'p016', 0),
	('default', 'all', 0, 'p017', 0),
	('default', 'all', 0, 'p018', 0),
	('default', 'all', 0, 'p019', 0),
	('default', 'all', 0, 'p020', 0),
	('default', 'all', 0, 'p021', 0),
	('default', 'all', 0, 'p022', 0),
	('default', 'all', 0, 'p023', 0),
	('default', 'all', 0, 'p024', 0),
	('default', 'all', 0, 'p025', 0),
	('default', 'all', 0, 'p026', 0),
	('default', 'all', 0, 'p027', 0),
	('default', 'all', 0, 'p028', 0),
	('default', 'all', 0, 'p029', 0),
	('default', 'all', 0, 'p030', 0),
	('default', 'all', 0, 'p031', 0),
	('default', 'all', 0, 'p032', 0),
	('default', 'all', 0, 'p033', 0),
	('default', 'all', 0, 'p034', 0),
	('default', 'all', 0, 'p035', 0),
	('default', 'all', 0, 'p036', 0),
	('default', 'all', 0, 'p037', 0),
	('default', 'all', 0, 'p038', 0),
	('default', 'all', 0, 'p039', 0),
	('default', 'all', 0, 'p040', 0),
	('default', 'all', 0, 'p041', 0),
	('default', 'all', 0, 'p042', 0),
	('default', 'all', 0, 'p043', 0),
	('default', 'all', 0, 'p044', 0),
	('default', 'all', 0, 'p045', 0),
	('default', 'all', 0, 'p046', 0),
	('default', 'all', 0, 'p047', 0),
	('default', 'all', 0, 'p048', 0),
	('default', 'all', 0, 'p049', 0),
	('default', 'all', 0, 'p050', 0),
	('default', 'all', 0, 'p051', 0),
	('default', 'all', 0, 'p052', 0),
	('default', 'all', 0, 'p053', 0),
	('default', 'all', 0, 'p054', 0),
	('default', 'all', 0, 'p055', 0),
	('default', 'all', 0, 'p056', 0),
	('default', 'all', 0, 'p057', 0),
	('default', 'all', 0, 'p058', 0),
	('default', 'all', 0, 'p059', 0),
	('default', 'all', 0, 'p060', 0),
	('default', 'all', 0, 'p061', 0),
	('default', 'all', 0, 'p062', 0),
	('default', 'all', 0, 'p063', 0),
	('default', 'all', 0, 'p064', 0),
	('default', 'all', 0, 'p065', 0),
	('default', 'all', 0, 'p066', 0),
	('default', 'all', 0, 'p067', 0),
	('default', 'all', 0, 'p068', 0),
	('default', 'all', 0, 'p069', 0),
	('default', 'all', 0, 'p070', 0),
	('default', 'all', 0, 'p071', 0),
	('default', 'all', 0, 'p072', 0),
	('default', 'all', 0, 'p073', 0),
	('default', 'all', 0, 'p074', 0),
	('default', 'all', 0, 'p075', 0),
	('default', 'all', 0, 'p076', 0),
	('default', 'all', 0, 'p077', 0),
	('default', 'all', 0, 'p078', 0),
	('default', 'all', 0, 'p079', 0),
	('default', 'all', 0, 'p080', 0),
	('default', 'all', 0, 'p081', 0),
	('default', 'all', 0, 'p082', 0),
	('default', 'all', 0, 'p083', 0),
	('default', 'all', 0, 'p084', 0),
	('default', 'all', 0, 'p085', 0),
	('default', 'all', 0, 'p086', 0),
	('default', 'all', 0, 'p087', 0),
	('default', 'all', 0, 'p088', 0),
	('default', 'all', 0, 'p089', 0),
	('default', 'all', 0, 'p090', 0),
	('default', 'all', 0, 'p091', 0),
	('default', 'all', 0, 'p092', 0),
	('default', 'all', 0, 'p093', 0),
	('default', 'all', 0, 'p094', 0),
	('default', 'all', 0, 'p095', 0),
	('default', 'all', 0, 'p096', 0),
	('default', 'all', 0, 'p097', 0),
	('default', 'all', 0, 'p098', 0),
	('default', 'all', 0, 'p099', 0),
	('default', 'all', 0, 'p100', 0),
	('default', 'all', 0, 'p101', 0),
	('default', 'all', 0, 'p102', 0),
	('default', 'all', 0, 'p103', 0),
	('default', 'all', 0, 'p104', 0),
	('default', 'all', 0, 'p105', 0),
	('default', 'all', 0, 'p106', 0),
	('default', 'all', 0, 'p107', 0),
	('default', 'all', 0, 'p108', 0),
	('default', 'all', 0, 'p109', 0),
	('default', 'leads', 0, 'lea', 1);

INSERT INTO nodes VALUES
	('format-1', '["mail","chat","hook","tg","sms","pager","push"]', 1798554517.576913);

INSERT INTO outages VALUES
	('sms', '', 1799749800);

INSERT INTO passes VALUES
	(32518800000003, '0572c939ef74d97df449c6746125591e96544e6857e6e288e559764ac049b632', 'session', 'default', 'ana', 1799744400, 1802336400, ''),
	(32518800000004, '713d31a0a409d39b5232715872b53ffeb42dd7e917ba8610c142b6eba06cc5d5', 'sign_in', 'default', 'ana', 1799744400, 1799830800, '');

INSERT INTO pauses VALUES
	('tg', 1799744400, 0),
	('push', 1799749800, 0);

INSERT INTO place_counts VALUES
	('hook', '', 'default', 1),
	('tg', '', 'default', 2),
	('sms', '', 'default', 1),
	('push', 'service', 'default', 1),
	('push', ':intake', 'default', 1),
	('chat', '', 'default', 2),
	('chat', '', 'north', 1),
	('pager', '', 'default', 0),
	('mail', '', 'default', 2);

INSERT INTO places VALUES
	('tg', '', 'default', 32518800000005, 1),
	('mail', '', 'default', 32520660000043, 1),
	('mail', '', 'default', 32524200000003, 1),
	('hook', '', 'default', 32524200000007, 1),
	('tg', '', 'default', 32524200000035, 1),
	('sms', '', 'default', 32524200000038, 1),
	('push', 'service', 'default', 32524200000043, 2),
	('push', ':intake', 'default', 32524200000049, 2),
	('chat', '', 'default', 32524200000054, 1),
	('chat', '', 'default', 32524200000058, 1),
	('chat', '', 'north', 32524200000061, 1);

INSERT INTO queue VALUES
	(32520600000001, 32518800000007, 'default', 32518800000005, 'tg', '', 'tg:dee', '', 0, 0, 1799746200, 1799830800, NULL, 0, 0, 0, NULL, NULL, NULL, NULL),
	(32524200000001, 32524200000000, 'default', 32520660000043, 'mail', '', 'mail:gus', '', 0, 0, 1799749800, 1799836200, 1799749804.3068223, 0, 1, 0, NULL, 'format-1', 1798554517.622914, NULL),
	(32524200000005, 32524200000004, 'default', 32524200000003, 'mail', '', 'mail:ben', '', 0, 0, 1799749800, 1799836200, 1799749804.5702674, 0, 1, 0, NULL, 'format-1', 1798554517.676655, NULL),
	(32524200000009, 32524200000008, 'default', 32524200000007, 'hook', '', 'desk', '', 0, 0, 1799749800, 1799836200, 1799771400, 0, 0, 0, NULL, 'format-1', 1798554517.723567, NULL),
	(32524200000037, 32524200000036, 'default', 32524200000035, 'tg', '', 'tg:ben', '', 0, 0, 1799749800, 1799830800, NULL, 0, 0, 0, NULL, NULL, NULL, NULL),
	(32524200000040, 32524200000039, 'default', 32524200000038, 'sms', '', 'sms:ben', '', 0, 0, 1799749800, 1799836200, 1799749815, 1, 1, 0, NULL, 'format-1', 1798554518.364828, NULL),
	(32524200000046, 32524200000044, 'default', 32524200000043, 'push', 'service', 'device:32518800000001', 'service', 0, 0, 1799749800, 1799836200, 1799749804.8539057, 0, 1, 0, NULL, 'format-1', 1798554518.426098, NULL),
	(32524200000047, 32524200000045, 'default', 32524200000043, 'push', 'service', 'device:32518800000002', 'service', 0, 0, 1799749800, 1799836200, 1799749803.9962103, 0, 1, 0, NULL, 'format-1', 1798554518.426098, NULL),
	(32524200000052, 32524200000050, 'default', 32524200000049, 'push', 'service', 'device:32518800000001', ':intake', 0, 0, 1799749800, 1799836200, NULL, 0, 0, 0, NULL, NULL, NULL, NULL),
	(32524200000053, 32524200000051, 'default', 32524200000049, 'push', 'service', 'device:32518800000002', ':intake', 0, 0, 1799749800, 1799836200, NULL, 0, 0, 0, NULL, NULL, NULL, NULL),
	(32524200000056, 32524200000055, 'default', 32524200000054, 'chat', '', 'chat:ben', '', 0, 0, 1799749800, 1799836200, NULL, 0, 1, 0, 32524200000057, 'format-1', 1798554518.528966, NULL),
	(32524200000060, 32524200000059, 'default', 32524200000058, 'chat', '', 'chat:ben', '', 0, 1, 1799749800, 1799836200, NULL, 0, 0, 0, NULL, NULL, NULL, NULL),
	(32524200000063, 32524200000062, 'north', 32524200000061, 'chat', '', 'chat:ana-north', '', 0, 0, 1799749800, 1799836200, NULL, 0, 0, 0, NULL, NULL, NULL, NULL);

INSERT INTO recipients VALUES
	('default', 'lea', '{"name":"","critical_breaks_quiet":true,"active":true,"addresses":{"mail":"mail:lea"}}', '{}', 1),
	('default', 'dee', '{"name":"Dee","quiet_hours":"08:00-09:30","addresses":{"mail":"mail:dee","chat":"chat:dee","tg":"tg:dee","sms":"sms:dee","pager":"pager:dee"}}', '{}', 0),
	('default', 'fay', '{"name":"Fay","quiet_hours":"09:00-10:00","addresses":{"mail":"mail:fay","chat":"chat:fay","tg":"tg:fay","sms":"sms:fay","pager":"pager:fay"}}', '{}', 0),
	('default', 'eve', '{"name":"Eve","addresses":{"mail":"mail:eve","chat":"chat:eve","tg":"tg:eve","sms":"sms:eve","pager":"pager:eve"}}', '{}', 0),
	('default', 'cy', '{"name":"Cy","quiet_hours":"10:00-13:00","addresses":{"mail":"mail:cy","chat":"chat:cy","tg":"tg:cy","sms":"sms:cy","pager":"pager:cy"}}', '{}', 0),
	('default', 'gus', '{"name":"Gus","quiet_hours":"09:00-10:30","addresses":{"mail":"mail:gus","chat":"chat:gus","tg":"tg:gus","sms":"sms:gus","pager":"pager:gus"}}', '{}', 0),
	('default', 'ana', '{"name":"Ana","language":"fr","timezone":"Europe/Paris","addresses":{"mail":"mail:ana","chat":"chat:ana","tg":"tg:ana","sms":"sms:ana","pager":"pager:ana"}}', '{}', 0),
	('default', 'p028', '{"addresses":{"mail":"mail:p028"}}', '{}', 0),
	('default', 'p019', '{"addresses":{"mail":"mail:p019"}}', '{}', 0),
	('default', 'p046', '{"addresses":{"mail":"mail:p046"}}', '{}', 0),
	('default', 'p023', '{"addresses":{"mail":"mail:p023"}}', '{}', 0),
	('default', 'p036', '{"addresses":{"mail":"mail:p036"}}', '{}', 0),
	('default', 'p012', '{"addresses":{"mail":"mail:p012"}}', '{}', 0),
	('default', 'p055', '{"addresses":{"mail":"mail:p055"}}', '{}', 0),
	('default', 'p103', '{"addresses":{"mail":"mail:p103"}}', '{}', 0),
	('default', 'p017', '{"addresses":{"mail":"mail:p017"}}', '{}', 0),
	('default', 'p005', '{"addresses":{"mail":"mail:p005"}}', '{}', 0),
	('default', 'p052', '{"addresses":{"mail":"mail:p052"}}', '{}', 0),
	('default', 'p058', '{"addresses":{"mail":"mail:p058"}}', '{}', 0),
	('default', 'p106', '{"addresses":{"mail":"mail:p106"}}', '{}', 0),
	('default', 'p108', '{"addresses":{"mail":"mail:p108"}}', '{}', 0),
	('default', 'p063', '{"addresses":{"mail":"mail:p063"}}', '{}', 0),
	('default', 'p074', '{"addresses":{"mail":"mail:p074"}}', '{}', 0),
	('default', 'p030', '{"addresses":{"mail":"mail:p030"}}', '{}', 0),
	('default', 'p000', '{"addresses":{"mail":"mail:p000"}}', '{}', 0),
	('default', 'p010', '{"addresses":{"mail":"mail:p010"}}', '{}', 0),
	('default', 'p018', '{"addresses":{"mail":"mail:p018"}}', '{}', 0),
	('default', 'p039', '{"addresses":{"mail":"mail:p039"}}', '{}', 0),
	('default', 'p083', '{"addresses":{"mail":"mail:p083"}}', '{}', 0),
	('default', 'p027', '{"addresses":{"mail":"mail:p027"}}', '{}', 0),
	('default', 'p038', '{"addresses":{"mail":"mail:p038"}}', '{}', 0),
	('default', 'p059', '{"addresses":{"mail":"mail:p059"}}', '{}', 0),
	('default', 'p009', '{"addresses":{"mail":"mail:p009"}}', '{}', 0),
	('default', 'p021', '{"addresses":{"mail":"mail:p021"}}', '{}', 0),
	('default', 'p080', '{"addresses":{"mail":"mail:p080"}}', '{}', 0),
	('default', 'p076', '{"addresses":{"mail":"mail:p076"}}', '{}', 0),
	('default', 'p037', '{"addresses":{"mail":"mail:p037"}}', '{}', 0),
	('default', 'p061', '{"addresses":{"mail":"mail:p061"}}', '{}', 0),
	('default', 'p049', '{"addresses":{"mail":"mail:p049"}}', '{}', 0),
	('default', 'p099', '{"addresses":{"mail":"mail:p099"}}', '{}', 0),
	('default', 'p033', '{"addresses":{"mail":"mail:p033"}}', '{}', 0),
	('default', 'p066', '{"addresses":{"mail":"mail:p066"}}', '{}', 0),
	('default', 'p035', '{"addresses":{"mail":"mail:p035"}}', '{}', 0),
	('default', 'p075', '{"addresses":{"mail":"mail:p075"}}', '{}', 0),
	('default', 'p051', '{"addresses":{"mail":"mail:p051"}}', '{}', 0),
	('default', 'p031', '{"addresses":{"mail":"mail:p031"}}', '{}', 0),
	('default', 'p054', '{"addresses":{"mail":"mail:p054"}}', '{}', 0),
	('default', 'p016', '{"addresses":{"mail":"mail:p016"}}', '{}', 0),
	('default', 'p043', '{"addresses":{"mail":"mail:p043"}}', '{}', 0),
	('default', 'p107', '{"addresses":{"mail":"mail:p107"}}', '{}', 0),
	('default', 'p003', '{"addresses":{"mail":"mail:p003"}}', '{}', 0),
	('default', 'p013', '{"addresses":{"mail":"mail:p013"}}', '{}', 0),
	('default', 'p062', '{"addresses":{"mail":"mail:p062"}}', '{}', 0),
	('default', 'p056', '{"addresses":{"mail":"mail:p056"}}', '{}', 0),
	('default', 'p006', '{"addresses":{"mail":"mail:p006"}}', '{}', 0),
	('default', 'p078', '{"addresses":{"mail":"mail:p078"}}', '{}', 0),
	('default', 'p032', '{"addresses":{"mail":"mail:p032"}}', '{}', 0),
	('default', 'p053', '{"addresses":{"mail":"mail:p053"}}', '{}', 0),
	('default', 'p100', '{"addresses":{"mail":"mail:p100"}}', '{}', 0),
	('default', 'p025', '{"addresses":{"mail":"mail:p025"}}', '{}', 0),
	('default', 'p090', '{"addresses":{"mail":"mail:p090"}}', '{}', 0),
	('default', 'p068', '{"addresses":{"mail":"mail:p068"}}', '{}', 0),
	('default', 'p086', '{"addresses":{"mail":"mail:p086"}}', '{}', 0),
	('default', 'p084', '{"addresses":{"mail":"mail:p084"}}', '{}', 0),
	('default', 'p089', '{"addresses":{"mail":"mail:p089"}}', '{}', 0),
	('default', 'p104', '{"addresses":{"mail":"mail:p104"}}', '{}', 0),
	('default', 'p079', '{"addresses":{"mail":"mail:p079"}}', '{}', 0),
	('default', 'p105', '{"addresses":{"mail":"mail:p105"}}', '{}', 0),
	('default', 'p042', '{"addresses":{"mail":"mail:p042"}}', '{}', 0),
	('default', 'p070', '{"addresses":{"mail":"mail:p070"}}', '{}', 0),
	('default', 'p041', '{"addresses":{"mail":"mail:p041"}}', '{}', 0),
	('default', 'p095', '{"addresses":{"mail":"mail:p095"}}', '{}', 0),
	('default', 'p092', '{"addresses":{"mail":"mail:p092"}}', '{}', 0),
	('default', 'p034', '{"addresses":{"mail":"mail:p034"}}', '{}', 0),
	('default', 'p098', '{"addresses":{"mail":"mail:p098"}}', '{}', 0),
	('default', 'p015', '{"addresses":{"mail":"mail:p015"}}', '{}', 0),
	('default', 'p048', '{"addresses":{"mail":"mail:p048"}}', '{}', 0),
	('default', 'p073', '{"addresses":{"mail":"mail:p073"}}', '{}', 0),
	('default', 'p060', '{"addresses":{"mail":"mail:p060"}}', '{}', 0),
	('default', 'p011', '{"addresses":{"mail":"mail:p011"}}', '{}', 0),
	('default', 'p101', '{"addresses":{"mail":"mail:p101"}}', '{}', 0),
	('default', 'p081', '{"addresses":{"mail":"mail:p081"}}', '{}', 0),
	('default', 'p029', '{"addresses":{"mail":"mail:p029"}}', '{}', 0),
	('default', 'p047', '{"addresses":{"mail":"mail:p047"}}', '{}', 0),
	('default', 'p072', '{"addresses":{"mail":"mail:p072"}}', '{}', 0),
	('default', 'p008', '{"addresses":{"mail":"mail:p008"}}', '{}', 0),
	('default', 'p087', '{"addresses":{"mail":"mail:p087"}}', '{}', 0),
	('default', 'p001', '{"addresses":{"mail":"mail:p001"}}', '{}', 0),
	('default', 'p102', '{"addresses":{"mail":"mail:p102"}}', '{}', 0),
	('default', 'p020', '{"addresses":{"mail":"mail:p020"}}', '{}', 0),
	('default', 'p067', '{"addresses":{"mail":"mail:p067"}}', '{}', 0),
	('default', 'p077', '{"addresses":{"mail":"mail:p077"}}', '{}', 0),
	('default', 'p088', '{"addresses":{"mail":"mail:p088"}}', '{}', 0),
	('default', 'p050', '{"addresses":{"mail":"mail:p050"}}', '{}', 0),
	('default', 'p022', '{"addresses":{"mail":"mail:p022"}}', '{}', 0),
	('default', 'p002', '{"addresses":{"mail":"mail:p002"}}', '{}', 0),
	('default', 'p065', '{"addresses":{"mail":"mail:p065"}}', '{}', 0),
	('default', 'p014', '{"addresses":{"mail":"mail:p014"}}', '{}', 0),
	('default', 'p064', '{"addresses":{"mail":"mail:p064"}}', '{}', 0),
	('default', 'p044', '{"addresses":{"mail":"mail:p044"}}', '{}', 0),
	('default', 'p091', '{"addresses":{"mail":"mail:p091"}}', '{}', 0),
	('default', 'p004', '{"addresses":{"mail":"mail:p004"}}', '{}', 0),
	('default', 'p096', '{"addresses":{"mail":"mail:p096"}}', '{}', 0),
	('default', 'p097', '{"addresses":{"mail":"mail:p097"}}', '{}', 0),
	('default', 'p040', '{"addresses":{"mail":"mail:p040"}}', '{}', 0),
	('default', 'p024', '{"addresses":{"mail":"mail:p024"}}', '{}', 0),
	('default', 'p057', '{"addresses":{"mail":"mail:p057"}}', '{}', 0),
	('default', 'p069', '{"addresses":{"mail":"mail:p069"}}', '{}', 0),
	('default', 'p045', '{"addresses":{"mail":"mail:p045"}}', '{}', 0),
	('default', 'p007', '{"addresses":{"mail":"mail:p007"}}', '{}', 0),
	('default', 'p071', '{"addresses":{"mail":"mail:p071"}}', '{}', 0),
	('default', 'p082', '{"addresses":{"mail":"mail:p082"}}', '{}', 0),
	('default', 'p026', '{"addresses":{"mail":"mail:p026"}}', '{}', 0),
	('default', 'p109', '{"addresses":{"mail":"mail:p109"}}', '{}', 0),
	('default', 'p085', '{"addresses":{"mail":"mail:p085"}}', '{}', 0),
	('default', 'p093', '{"addresses":{"mail":"mail:p093"}}', '{}', 0),
	('default', 'p094', '{"addresses":{"mail":"mail:p094"}}', '{}', 0),
	('north', 'ana', '{"name":"Ana-North","addresses":{"mail":"mail:ana-north","chat":"chat:ana-north","tg":"tg:ana-north","sms":"sms:ana-north","pager":"pager:ana-north"}}', '{}', 0),
	('default', 'ben', '{"name":"Ben","addresses":{"mail":"mail:ben","chat":"chat:ben","tg":"tg:ben","sms":"sms:ben","pager":"pager:ben"}}', '{"preferences":{"shop.*":{"mail":false}}}', 0);

INSERT INTO schema_version VALUES
	(1);

INSERT INTO storms VALUES
	('default', '98e5b986a32acb47', 3, 1799750400);

INSERT INTO tallies VALUES
	('tg', 'held', 0),
	('push', 'dropped', 2),
	('mail', 'skipped', 1),
	('inbox', 'sent', 5),
	('mail', 'dead', 2),
	('mail', 'merged', 5),
	('hook', 'queued', 1),
	('mail', 'cancelled', 1),
	('mail', 'held', 5),
	('tg', 'queued', 2),
	('sms', 'queued', 1),
	('push', 'queued', 4),
	('chat', 'queued', 3),
	('pager', 'queued', 0),
	('pager', 'dead', 1),
	('mail', 'queued', 2),
	('mail', 'sent', 46);

INSERT INTO type_versions VALUES
	('doc.edited', 1, '{"schema":null,"link":null,"text":{"en":{"title":"Edited {{ payload.n }}","body":"","button":""}},"label":{}}'),
	('shop.paid', 1, '{"schema":null,"link":null,"text":{"en":{"title":"Paid","body":"","button":""}},"label":{}}');

INSERT INTO waits VALUES
	('hook', 'address', 'desk', 1799771400, 1);

SELECT pg_catalog.setval('highest_id', 32524200000161, true);

ALTER TABLE ONLY addresses
    ADD CONSTRAINT addresses_pkey PRIMARY KEY (address, channel);

ALTER TABLE ONLY channel_values
    ADD CONSTRAINT channel_values_pkey PRIMARY KEY (channel, name);

ALTER TABLE ONLY counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name);

ALTER TABLE ONLY deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);

ALTER TABLE ONLY devices
    ADD CONSTRAINT devices_pkey PRIMARY KEY (id);

ALTER TABLE ONLY devices
    ADD CONSTRAINT devices_tenant_endpoint_key UNIQUE (tenant, endpoint);

ALTER TABLE ONLY duties
    ADD CONSTRAINT duties_pkey PRIMARY KEY (name);

ALTER TABLE ONLY escalations
    ADD CONSTRAINT escalations_pkey PRIMARY KEY (event_id, number);

ALTER TABLE ONLY events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);

ALTER TABLE ONLY expansions
    ADD CONSTRAINT expansions_pkey PRIMARY KEY (id);

ALTER TABLE ONLY holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (delivery_id);

ALTER TABLE ONLY idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (tenant, name);

ALTER TABLE ONLY inbox_counts
    ADD CONSTRAINT inbox_counts_pkey PRIMARY KEY (tenant, recipient);

ALTER TABLE ONLY inbox
    ADD CONSTRAINT inbox_event_id_recipient_key UNIQUE (event_id, recipient);

ALTER TABLE ONLY inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (id);

ALTER TABLE ONLY installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (name);

ALTER TABLE ONLY memberships
    ADD CONSTRAINT memberships_pkey PRIMARY KEY (tenant, group_id, is_group, member, from_config);

ALTER TABLE ONLY nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY outages
    ADD CONSTRAINT outages_pkey PRIMARY KEY (channel, service);

ALTER TABLE ONLY passes
    ADD CONSTRAINT passes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY passes
    ADD CONSTRAINT passes_token_hash_key UNIQUE (token_hash);

ALTER TABLE ONLY pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (channel);

ALTER TABLE ONLY place_counts
    ADD CONSTRAINT place_counts_pkey PRIMARY KEY (channel, pool, tenant);

ALTER TABLE ONLY places
    ADD CONSTRAINT places_pkey PRIMARY KEY (channel, pool, tenant, event_id);

ALTER TABLE ONLY queue
    ADD CONSTRAINT queue_delivery_id_key UNIQUE (delivery_id);

ALTER TABLE ONLY queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY ("position");

ALTER TABLE ONLY recipients
    ADD CONSTRAINT recipients_pkey PRIMARY KEY (tenant, id);

ALTER TABLE ONLY storms
    ADD CONSTRAINT storms_pkey PRIMARY KEY (tenant, route);

ALTER TABLE ONLY subjects
    ADD CONSTRAINT subjects_pkey PRIMARY KEY (tenant, subject);

ALTER TABLE ONLY tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (channel, status);

ALTER TABLE ONLY tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);

ALTER TABLE ONLY type_versions
    ADD CONSTRAINT type_versions_pkey PRIMARY KEY (name, version);

ALTER TABLE ONLY waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (channel, scope, name);

CREATE INDEX dead_letters ON deliveries USING btree (id) WHERE ((status = 'dead'::text) AND (purged = 0));

CREATE INDEX deliveries_by_carrier ON deliveries USING btree (carrier) WHERE (carrier IS NOT NULL);

CREATE INDEX deliveries_by_event ON deliveries USING btree (event_id, channel, address);

CREATE INDEX deliveries_by_recipient ON deliveries USING btree (tenant, recipient, event_id) WHERE (recipient <> ''::text);

CREATE INDEX deliveries_by_subject ON deliveries USING btree (tenant, subject, recipient) WHERE (subject IS NOT NULL);

CREATE INDEX devices_by_recipient ON devices USING btree (tenant, recipient);

CREATE INDEX ended_sends_by_time ON ended_sends USING btree (channel, ended_at);

CREATE INDEX escalations_by_subject ON escalations USING btree (tenant, subject) WHERE (state = 'waiting'::text);

CREATE INDEX escalations_by_time ON escalations USING btree (due_at) WHERE (state = 'waiting'::text);

CREATE INDEX events_by_actor ON events USING btree (tenant, actor) WHERE (actor IS NOT NULL);

CREATE INDEX events_in_history ON events USING btree (tenant, id) WHERE (archived = 0);

CREATE INDEX expansions_by_event ON expansions USING btree (event_id);

CREATE INDEX expansions_by_subject ON expansions USING btree (tenant, subject) WHERE (subject IS NOT NULL);

CREATE INDEX expansions_by_turn ON expansions USING btree (turn);

CREATE INDEX fallbacks_due ON deliveries USING btree (id) WHERE (fallback_due = 1);

CREATE INDEX holds_by_digest ON holds USING btree (tenant, recipient, digest_key) WHERE (digest_key IS NOT NULL);

CREATE INDEX holds_by_time ON holds USING btree (due_at, delivery_id);

CREATE INDEX idempotency_keys_by_age ON idempotency_keys USING btree (created_at);

CREATE INDEX inbox_by_subject ON inbox USING btree (tenant, subject) WHERE (subject IS NOT NULL);

CREATE INDEX inbox_pages ON inbox USING btree (tenant, recipient, hidden, created_at, id);

CREATE INDEX inbox_read ON inbox USING btree (read_at) WHERE ((read_at IS NOT NULL) AND (open = 0));

CREATE INDEX memberships_by_member ON memberships USING btree (tenant, is_group, member);

CREATE INDEX memberships_from_config ON memberships USING btree (from_config) WHERE (from_config = 1);

CREATE INDEX passes_by_expiry ON passes USING btree (expires_at);

CREATE INDEX passes_by_recipient ON passes USING btree (tenant, recipient);

CREATE INDEX queue_by_address ON queue USING btree (channel, address, behind, "position");

CREATE INDEX queue_by_expiry ON queue USING btree (channel, expires_at, "position");

CREATE INDEX queue_claimed ON queue USING btree (channel) WHERE (claim IS NOT NULL);

CREATE INDEX queue_ready ON queue USING btree (channel, service, bulk, "position") WHERE ((claim IS NULL) AND (wait_until IS NULL) AND (behind = 0) AND (pool <> ':intake'::text));

CREATE INDEX queue_waiting ON queue USING btree (channel, wait_until) WHERE (wait_until IS NOT NULL);

CREATE INDEX recipients_from_config ON recipients USING btree (from_config) WHERE (from_config = 1);

CREATE TRIGGER delivery_added AFTER INSERT ON deliveries FOR EACH ROW WHEN (true) EXECUTE FUNCTION delivery_added();

CREATE TRIGGER delivery_changed AFTER UPDATE OF status, purged ON deliveries FOR EACH ROW WHEN (((old.status <> new.status) OR (old.purged <> new.purged))) EXECUTE FUNCTION delivery_changed();

CREATE TRIGGER delivery_removed AFTER DELETE ON deliveries FOR EACH ROW WHEN (true) EXECUTE FUNCTION delivery_removed();

CREATE TRIGGER inbox_row_added AFTER INSERT ON inbox FOR EACH ROW WHEN (true) EXECUTE FUNCTION inbox_row_added();

CREATE TRIGGER inbox_row_changed AFTER UPDATE ON inbox FOR EACH ROW WHEN (true) EXECUTE FUNCTION inbox_row_changed();

CREATE TRIGGER inbox_row_removed AFTER DELETE ON inbox FOR EACH ROW WHEN (true) EXECUTE FUNCTION inbox_row_removed();

CREATE TRIGGER place_freed AFTER UPDATE ON places FOR EACH ROW WHEN ((new.deliveries = 0)) EXECUTE FUNCTION place_freed();

CREATE TRIGGER place_taken AFTER INSERT ON places FOR EACH ROW WHEN (true) EXECUTE FUNCTION place_taken();

CREATE TRIGGER queue_entered AFTER INSERT ON queue FOR EACH ROW WHEN (true) EXECUTE FUNCTION queue_entered();

CREATE TRIGGER queue_left AFTER DELETE ON queue FOR EACH ROW WHEN (true) EXECUTE FUNCTION queue_left();

CREATE TRIGGER queue_moved AFTER UPDATE OF pool ON queue FOR EACH ROW WHEN (true) EXECUTE FUNCTION queue_moved();
