-- What an application needs: tenants' senders, sensitive content, feedback and bounces.

ALTER TABLE tenants ADD COLUMN timezone TEXT;
ALTER TABLE tenants ADD COLUMN sender TEXT;
ALTER TABLE tenants ADD COLUMN reply_to TEXT;
ALTER TABLE tenants ADD COLUMN logo TEXT;
ALTER TABLE tenants ADD COLUMN color TEXT;

CREATE TABLE tenant_channels (
    tenant  TEXT NOT NULL,
    channel TEXT NOT NULL,
    PRIMARY KEY (tenant, channel)
) WITHOUT ROWID;
CREATE INDEX tenant_channels_by_channel ON tenant_channels (channel);

ALTER TABLE queue RENAME COLUMN bulk TO lane;  -- a Lane
CREATE INDEX queue_immediate ON queue (channel, pool/*, position*/) WHERE lane < 0;

-- A scheduled event's audience is gone through again when the event is due.
ALTER TABLE expansions ADD COLUMN due_at REAL;  -- NULL once it runs
ALTER TABLE expansions ADD COLUMN is_second_pass INTEGER NOT NULL DEFAULT 0;
DROP INDEX expansions_by_turn;
CREATE INDEX expansions_by_turn ON expansions (tenant, turn) WHERE due_at IS NULL;
CREATE INDEX expansions_by_time ON expansions (due_at) WHERE due_at IS NOT NULL;

-- The text and data of sensitive events, until their deliveries have ended.
CREATE TABLE sensitive_contents (
    event_id INTEGER PRIMARY KEY,
    padding  BLOB NOT NULL,  -- see store/sensitive.py
    content  TEXT NOT NULL   -- JSON
);

-- Apart from the content, since an update would copy that.
CREATE TABLE sensitive_checks (
    event_id INTEGER PRIMARY KEY,
    check_at REAL NOT NULL  -- when to see whether it can be wiped
);
CREATE INDEX sensitive_checks_by_time ON sensitive_checks (check_at);

-- Its fields are explained in model/feedback.py.
CREATE TABLE feedback (
    id          INTEGER PRIMARY KEY,
    tenant      TEXT NOT NULL,
    kind        TEXT NOT NULL,
    at          REAL NOT NULL,
    recipient   TEXT NOT NULL,
    event_id    INTEGER,
    delivery_id INTEGER,
    channel     TEXT,
    address     TEXT,
    facts       TEXT,  -- JSON
    event_type  TEXT
);
CREATE INDEX feedback_by_tenant ON feedback (tenant/*, id*/);

-- The newest entry of each tenant that retention has deleted.
CREATE TABLE feedback_pruned (
    tenant TEXT PRIMARY KEY,
    up_to  INTEGER NOT NULL
) WITHOUT ROWID;

-- Every entry up to `cursor` has been posted, was not wanted, or has a retry.
CREATE TABLE feedback_endpoints (
    name       TEXT PRIMARY KEY,
    cursor     INTEGER NOT NULL,
    last_error TEXT
) WITHOUT ROWID;

CREATE TABLE feedback_retries (
    feedback_id INTEGER NOT NULL,
    endpoint    TEXT NOT NULL,
    attempts    INTEGER NOT NULL,
    due_at      REAL NOT NULL,  -- by the steady clock
    PRIMARY KEY (feedback_id, endpoint)
) WITHOUT ROWID;
CREATE INDEX feedback_retries_by_time ON feedback_retries (endpoint, due_at);

CREATE TABLE blocked_addresses (
    tenant  TEXT NOT NULL,
    address TEXT NOT NULL,  -- in lower case
    since   REAL NOT NULL,
    detail  TEXT NOT NULL,
    PRIMARY KEY (tenant, address)
) WITHOUT ROWID;
