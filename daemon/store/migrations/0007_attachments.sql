-- Files and questions.

-- A row is written before its content and deleted after it, so no content is ever without one.
CREATE TABLE files (
    id        TEXT PRIMARY KEY,
    tenant    TEXT NOT NULL,
    sha256    TEXT NOT NULL,
    size      INTEGER NOT NULL,
    node      TEXT NOT NULL,  -- the one that it was uploaded to
    delete_at REAL            -- NULL while an event has it; 0 once none may take it any more
) WITHOUT ROWID;
CREATE INDEX files_in_use ON files (tenant, sha256) WHERE delete_at IS NULL;
CREATE INDEX files_unused ON files (delete_at) WHERE delete_at IS NOT NULL;

-- Only for a shared database. Beside SQLite, the contents are in a folder.
CREATE TABLE file_chunks (
    file_id TEXT NOT NULL,
    number  INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (file_id, number)
);

CREATE TABLE event_files (
    event_id INTEGER NOT NULL,
    file_id  TEXT NOT NULL,
    PRIMARY KEY (event_id, file_id)
) WITHOUT ROWID;
CREATE INDEX event_files_by_file ON event_files (file_id);

-- The bytes of each tenant's files that are in use.
CREATE TABLE file_totals (
    tenant TEXT PRIMARY KEY,
    total  INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TRIGGER file_attached AFTER INSERT ON event_files BEGIN
    INSERT INTO file_totals
        SELECT tenant, size FROM files WHERE id = NEW.file_id AND delete_at IS NOT NULL
        ON CONFLICT (tenant) DO UPDATE SET total = file_totals.total + excluded.total;
    UPDATE files SET delete_at = NULL WHERE id = NEW.file_id;
END;

CREATE TRIGGER file_detached AFTER DELETE ON event_files BEGIN
    UPDATE files SET delete_at = 0 WHERE id = OLD.file_id
        AND NOT EXISTS (SELECT 1 FROM event_files WHERE file_id = OLD.file_id);
END;

CREATE TRIGGER file_released AFTER UPDATE OF delete_at ON files
WHEN OLD.delete_at IS NULL AND NEW.delete_at IS NOT NULL BEGIN
    UPDATE file_totals SET total = total - OLD.size WHERE tenant = OLD.tenant;
END;

-- Each is kept for as long as an event names it.
CREATE TABLE questions (
    id          INTEGER PRIMARY KEY,  -- of the event that asked it
    tenant      TEXT NOT NULL,
    subject     TEXT,
    expires_at  REAL,
    state       TEXT NOT NULL,
    answer      TEXT,
    answered_by TEXT,
    channel     TEXT,
    closed_at   REAL,
    is_shown    INTEGER NOT NULL DEFAULT 1  -- 0 from its closing until its messages are updated
);
CREATE INDEX questions_by_expiry ON questions (expires_at) WHERE state = 'open';
CREATE INDEX questions_by_subject ON questions (tenant, subject) WHERE state = 'open';
CREATE INDEX questions_by_answerer ON questions (tenant, answered_by) WHERE answered_by IS NOT NULL;
CREATE INDEX questions_to_show ON questions (closed_at) WHERE is_shown = 0;

ALTER TABLE events ADD COLUMN question INTEGER;
CREATE INDEX events_by_question ON events (question/*, id*/) WHERE question IS NOT NULL;

CREATE TRIGGER event_removed AFTER DELETE ON events BEGIN
    DELETE FROM event_files WHERE event_id = OLD.id;
    DELETE FROM questions WHERE id = OLD.question
        AND NOT EXISTS (SELECT 1 FROM events WHERE question = OLD.question);
END;
