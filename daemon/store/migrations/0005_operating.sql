-- What the operator can see and steer: sent texts, moved backlogs, and the use of keys.

ALTER TABLE deliveries ADD COLUMN moved_from TEXT;   -- the channel that first admitted it
ALTER TABLE deliveries ADD COLUMN language TEXT;     -- of what went out
ALTER TABLE deliveries ADD COLUMN text_id TEXT;      -- or OWN_TEXT or PENDING_TEXT
ALTER TABLE deliveries ADD COLUMN provider_id TEXT;

CREATE TRIGGER delivery_moved AFTER UPDATE OF channel ON deliveries BEGIN
    UPDATE delivery_counts SET total = total - 1
        WHERE channel = OLD.channel AND status = OLD.status;
    INSERT INTO delivery_counts VALUES (NEW.channel, NEW.status, 1)
        ON CONFLICT (channel, status) DO UPDATE SET total = delivery_counts.total + 1;
END;

-- Each is kept for as long as a delivery names it.
CREATE TABLE sent_texts (
    id    TEXT PRIMARY KEY,
    size  INTEGER NOT NULL,
    title TEXT NOT NULL,
    link  TEXT,
    body  TEXT  -- NULL if it is the event's own
);
CREATE INDEX deliveries_by_text ON deliveries (text_id) WHERE text_id != '';

-- Erasing a person deletes the texts into which a template has put their name.
CREATE TABLE sent_text_actors (
    tenant  TEXT NOT NULL,
    actor   TEXT NOT NULL,
    text_id TEXT NOT NULL,
    PRIMARY KEY (tenant, actor, text_id)
) WITHOUT ROWID;
CREATE INDEX sent_text_actors_by_text ON sent_text_actors (text_id);

CREATE TRIGGER text_removed AFTER DELETE ON sent_texts BEGIN
    DELETE FROM sent_text_actors WHERE text_id = OLD.id;
END;
CREATE TRIGGER text_replaced AFTER UPDATE OF text_id ON deliveries
WHEN OLD.text_id NOT IN ('', 'pending', NEW.text_id) BEGIN
    DELETE FROM sent_texts WHERE id = OLD.text_id
        AND NOT EXISTS (SELECT 1 FROM deliveries WHERE text_id = OLD.text_id AND text_id != '');
END;
CREATE TRIGGER text_released AFTER DELETE ON deliveries WHEN OLD.text_id != '' BEGIN
    DELETE FROM sent_texts WHERE id = OLD.text_id
        AND NOT EXISTS (SELECT 1 FROM deliveries WHERE text_id = OLD.text_id AND text_id != '');
END;

-- On every node, settings that were replaced before this id give up their backlog.
CREATE TABLE handovers (
    channel   TEXT PRIMARY KEY,
    before_id INTEGER NOT NULL
) WITHOUT ROWID;

-- Also of those that were removed: an opt-out of that type covers what is moved from them.
CREATE TABLE channel_types (
    channel TEXT PRIMARY KEY,
    type    TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE key_uses (
    name    TEXT NOT NULL,
    token   TEXT NOT NULL,  -- enough of its hash to tell it from the key's other tokens
    used_at REAL NOT NULL,
    PRIMARY KEY (name, token)
) WITHOUT ROWID;
