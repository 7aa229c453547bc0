-- The lookup tables, by which searches and filters avoid a scan. They are filled in the background
-- (see lookup.py), so nothing here is written when an event, a delivery or an unread row is added.

-- One row. Events and deliveries up to this id have been entered.
CREATE TABLE lookup_cursor (
    up_to   INTEGER PRIMARY KEY,
    numbers INTEGER NOT NULL,  -- how many of lookup_events' have been given out
    removed INTEGER NOT NULL,  -- how many of those have gone
    merged  INTEGER NOT NULL,  -- `removed` when FTS5 last began to merge all its segments
    merges  INTEGER NOT NULL   -- how often it has
);
INSERT INTO lookup_cursor VALUES (0, 0, 0, 0, 0);

CREATE TABLE lookup_events (
    number   INTEGER PRIMARY KEY,  -- consecutive, which takes a third of an id's room in FTS5
    event_id INTEGER NOT NULL UNIQUE,
    type     TEXT,
    is_long  INTEGER NOT NULL      -- its document is left out of the trigrams
);
CREATE INDEX lookup_events_by_type ON lookup_events (type, event_id) WHERE type IS NOT NULL;
CREATE INDEX lookup_long_events ON lookup_events (event_id) WHERE is_long = 1;

CREATE VIRTUAL TABLE lookup_trigrams USING fts5 (
    text, content = '', detail = none, columnsize = 0, tokenize = 'trigram case_sensitive 1');
-- Merges are steps of their own, since those that FTS5 starts can take half a second.
INSERT INTO lookup_trigrams (lookup_trigrams, rank) VALUES ('automerge', 0), ('crisismerge', 500);
CREATE VIRTUAL TABLE lookup_trigram_list USING fts5vocab (lookup_trigrams, instance);

-- Entered events that have since changed or gone, as they were: FTS5 needs that to forget them.
CREATE TABLE lookup_changes (
    event_id INTEGER PRIMARY KEY,
    number   INTEGER NOT NULL,
    type     TEXT,
    words    TEXT NOT NULL,
    document TEXT NOT NULL
);

CREATE TRIGGER lookup_event_changed AFTER UPDATE OF words, document ON events BEGIN
    INSERT INTO lookup_changes
        SELECT event_id, number, OLD.type, OLD.words,
               CASE WHEN is_long = 0 THEN OLD.document ELSE '' END
        FROM lookup_events WHERE event_id = OLD.id;
    DELETE FROM lookup_events WHERE event_id = OLD.id;
END;
CREATE TRIGGER lookup_event_removed AFTER DELETE ON events BEGIN
    INSERT INTO lookup_changes
        SELECT event_id, number, OLD.type, OLD.words,
               CASE WHEN is_long = 0 THEN OLD.document ELSE '' END
        FROM lookup_events WHERE event_id = OLD.id;
    DELETE FROM lookup_events WHERE event_id = OLD.id;
END;

-- The first and the last event that was accepted in each ten minutes since 1970.
CREATE TABLE lookup_periods (
    period   INTEGER PRIMARY KEY,
    first_id INTEGER NOT NULL,
    last_id  INTEGER NOT NULL
);

-- Without those to the inbox.
CREATE TABLE lookup_deliveries (
    id      INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    address TEXT  -- its start, in lower case
);
CREATE INDEX lookup_deliveries_by_channel ON lookup_deliveries (channel/*, id*/);
CREATE INDEX lookup_deliveries_by_address ON lookup_deliveries (address/*, id*/);

CREATE TRIGGER lookup_delivery_changed AFTER UPDATE OF channel, address ON deliveries
WHEN OLD.channel != NEW.channel OR coalesce(OLD.address, '') != coalesce(NEW.address, '') BEGIN
    UPDATE lookup_deliveries SET channel = NEW.channel, address = substr(lower(NEW.address), 1, 100)
        WHERE id = NEW.id;
END;
CREATE TRIGGER lookup_delivery_removed AFTER DELETE ON deliveries BEGIN
    DELETE FROM lookup_deliveries WHERE id = OLD.id;
END;

CREATE INDEX deliveries_cancelled ON deliveries (id) WHERE status = 'cancelled';
CREATE INDEX deliveries_purged ON deliveries (id) WHERE purged = 1;
CREATE INDEX inbox_read_pages ON inbox (tenant, recipient, created_at/*, id*/)
    WHERE read_at IS NOT NULL AND hidden = 0 AND archive_id IS NULL;
