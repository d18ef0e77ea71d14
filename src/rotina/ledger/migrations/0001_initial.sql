-- Instants are UTC milliseconds. Flags are 0 or 1. Each database fills in the types in braces:
-- a key that is never reused, a byte string, and text that sorts by its bytes.

CREATE TABLE tasks (
    id {id},
    name TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('active', 'paused', 'completed', 'deleted')),
    definition_id BIGINT,
    approved INTEGER NOT NULL DEFAULT 1,
    attention TEXT,
    created_at BIGINT NOT NULL,
    -- The schedule's cursor.
    zone TEXT NOT NULL,
    next_due BIGINT,
    used BIGINT NOT NULL DEFAULT 0,
    -- Copied from the definition, to be searched by.
    route TEXT NOT NULL,
    project TEXT,
    parallel INTEGER NOT NULL DEFAULT 0,
    agent TEXT,
    env_file TEXT,
    ends_at BIGINT,
    travels INTEGER NOT NULL DEFAULT 0,
    -- A heartbeat's conversation, and where it lives.
    thread TEXT,
    folder TEXT,
    -- A follow-up comes from a run, and spends the day's budget of the task that began the chain.
    parent_run_id BIGINT,
    depth INTEGER NOT NULL DEFAULT 0,
    payer_id BIGINT REFERENCES tasks (id),
    -- What the next run needs to know of earlier ones.
    last_state TEXT,
    last_reason TEXT,
    last_verdict TEXT,
    last_summary TEXT,
    failures INTEGER NOT NULL DEFAULT 0,
    gate_state TEXT
);
CREATE UNIQUE INDEX tasks_one_per_name ON tasks (name) WHERE state <> 'deleted';
CREATE INDEX tasks_by_name ON tasks (name, id);
CREATE INDEX tasks_due ON tasks (next_due) WHERE state = 'active' AND approved = 1;
CREATE INDEX tasks_ending ON tasks (ends_at) WHERE state = 'active' AND ends_at IS NOT NULL;
CREATE INDEX tasks_travelling ON tasks (route, zone) WHERE travels = 1 AND state <> 'deleted';
CREATE INDEX tasks_by_project ON tasks (project) WHERE project IS NOT NULL;
CREATE INDEX tasks_env_files ON tasks (env_file) WHERE env_file IS NOT NULL;

CREATE TABLE definitions (
    id {id},
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    body TEXT NOT NULL,
    author TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX definitions_by_task ON definitions (task_id, id);

CREATE TABLE runs (
    id {id},
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    definition_id BIGINT NOT NULL REFERENCES definitions (id),
    trigger TEXT NOT NULL CHECK (trigger IN ('schedule', 'manual', 'event')),
    state TEXT NOT NULL CHECK (state IN (
        'queued', 'running', 'waiting', 'succeeded', 'failed', 'stopped', 'interrupted', 'skipped', 'missed'
    )),
    -- One row stands for the occurrences from due_at to last_due_at. A voided row stands for none.
    due_at BIGINT,
    last_due_at BIGINT,
    occurrences BIGINT NOT NULL DEFAULT 1,
    parent_id BIGINT,
    depth INTEGER NOT NULL DEFAULT 0,
    queued_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    host TEXT,
    owner TEXT,
    stopped_by TEXT,
    reason TEXT,
    problem INTEGER NOT NULL DEFAULT 0,
    summary TEXT,
    verdict TEXT,
    next_step TEXT,
    exit_code INTEGER,
    folder TEXT,
    thread TEXT,
    enforced_by TEXT,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    cost_usd DOUBLE PRECISION,
    poll TEXT
);
CREATE UNIQUE INDEX runs_one_per_occurrence ON runs (task_id, last_due_at)
    WHERE last_due_at IS NOT NULL AND occurrences > 0;
CREATE UNIQUE INDEX runs_one_active_per_task ON runs (task_id) WHERE finished_at IS NULL;
CREATE INDEX runs_active ON runs (state, id) WHERE finished_at IS NULL;
CREATE INDEX runs_by_task ON runs (task_id, id);
CREATE INDEX runs_problems ON runs (id) WHERE problem = 1;
CREATE INDEX runs_problems_by_task ON runs (task_id, id) WHERE problem = 1;

-- One row for each thing that only one run may have: a slot, a project, a conversation.
CREATE TABLE claims (
    host TEXT NOT NULL,
    resource TEXT NOT NULL,
    run_id BIGINT NOT NULL REFERENCES runs (id),
    PRIMARY KEY (host, resource)
);

CREATE TABLE output (
    run_id BIGINT NOT NULL REFERENCES runs (id),
    position BIGINT NOT NULL,
    kind TEXT NOT NULL,
    data {bytes} NOT NULL,
    PRIMARY KEY (run_id, position)
);

CREATE TABLE spend (
    day TEXT NOT NULL,
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    runs BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_usd DOUBLE PRECISION,
    PRIMARY KEY (day, task_id)
);

-- An agent that is out of quota or logged out is left alone until the next try.
CREATE TABLE holds (
    host TEXT NOT NULL,
    agent TEXT NOT NULL,
    reason TEXT NOT NULL,
    since BIGINT NOT NULL,
    next_try BIGINT NOT NULL,
    PRIMARY KEY (host, agent)
);

CREATE TABLE gate_lines (
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    digest TEXT NOT NULL,
    PRIMARY KEY (task_id, digest)
);

CREATE TABLE inbox (
    id {id},
    kind TEXT NOT NULL CHECK (kind IN ('finding', 'failure', 'missed', 'approval', 'question', 'notice')),
    task_id BIGINT REFERENCES tasks (id),
    run_id BIGINT REFERENCES runs (id),
    reason TEXT,
    text TEXT NOT NULL,
    fingerprint TEXT,
    count BIGINT NOT NULL DEFAULT 1,
    -- Rises with each new item and each repeat, so that a listener can ask for what came after.
    serial BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    notified_at BIGINT NOT NULL,
    archived_at BIGINT
);
CREATE UNIQUE INDEX inbox_one_open_per_repeat ON inbox (fingerprint) WHERE archived_at IS NULL;
CREATE UNIQUE INDEX inbox_by_serial ON inbox (serial);
CREATE INDEX inbox_open ON inbox (serial) WHERE archived_at IS NULL;
CREATE INDEX inbox_by_task ON inbox (task_id, serial);
CREATE INDEX inbox_by_run ON inbox (run_id);

-- A request from a run, or a definition that an agent made and a person must approve.
CREATE TABLE approvals (
    item_id BIGINT PRIMARY KEY REFERENCES inbox (id),
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    run_id BIGINT REFERENCES runs (id),
    definition_id BIGINT REFERENCES definitions (id),
    request TEXT,
    fingerprint TEXT,
    asked_at BIGINT NOT NULL,
    deadline BIGINT,
    decision TEXT CHECK (decision IN ('allowed', 'denied', 'expired', 'void')),
    answer TEXT,
    decided_by TEXT,
    decided_at BIGINT
);
CREATE INDEX approvals_undecided ON approvals (task_id) WHERE decision IS NULL;

CREATE TABLE grants (
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (task_id, fingerprint)
);

-- An inbox item to send, or a signal for a task's ping address. An item starts with no target.
CREATE TABLE outbox (
    id {id},
    item_id BIGINT REFERENCES inbox (id),
    run_id BIGINT REFERENCES runs (id),
    signal TEXT,
    target TEXT,
    state TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'sent', 'failed')),
    attempts INTEGER NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    next_try BIGINT NOT NULL,
    error TEXT
);
CREATE INDEX outbox_pending ON outbox (next_try) WHERE state = 'pending';
CREATE INDEX outbox_by_item ON outbox (item_id);
CREATE INDEX outbox_by_run ON outbox (run_id) WHERE run_id IS NOT NULL;

CREATE TABLE subscriptions (
    topic TEXT NOT NULL,
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    PRIMARY KEY (topic, task_id)
);
CREATE INDEX subscriptions_by_task ON subscriptions (task_id);

CREATE TABLE events (
    id {id},
    topic TEXT NOT NULL,
    key TEXT NOT NULL,
    data TEXT NOT NULL,
    parent_run_id BIGINT,
    depth INTEGER NOT NULL,
    replays BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    UNIQUE (topic, key)
);

CREATE TABLE deliveries (
    event_id BIGINT NOT NULL REFERENCES events (id),
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    outcome TEXT NOT NULL,
    run_id BIGINT,
    PRIMARY KEY (event_id, task_id)
);
CREATE INDEX deliveries_open ON deliveries (outcome, task_id) WHERE run_id IS NULL;
CREATE INDEX deliveries_by_task ON deliveries (task_id, event_id);

-- The files that each file:GLOB last saw, so that a change is noticed across a stop. The row with no path holds
-- the glob's own place.
CREATE TABLE watched_files (
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    host TEXT NOT NULL,
    topic TEXT NOT NULL,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (task_id, host, topic, path)
);

-- What the watchdog has told of each subject, and when it last looked.
CREATE TABLE watches (
    subject TEXT PRIMARY KEY,
    upto BIGINT NOT NULL,
    told_at BIGINT NOT NULL
);

-- Which job of another scheduler a task was imported from, and a digest of what that job said then.
CREATE TABLE imports (
    origin TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    task_id BIGINT NOT NULL REFERENCES tasks (id)
);

-- The latest time at which anyone worked out a schedule. A clock far behind it has been put back.
CREATE TABLE clock (
    latest BIGINT NOT NULL
);
INSERT INTO clock (latest) VALUES (0);

-- Each scheduler's sign of life.
CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    labels TEXT NOT NULL,
    pid BIGINT NOT NULL,
    ticked_at BIGINT NOT NULL,
    draining INTEGER NOT NULL DEFAULT 0,
    stopped INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE worktrees (
    path TEXT NOT NULL,
    host TEXT NOT NULL,
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    run_id BIGINT NOT NULL REFERENCES runs (id),
    state TEXT NOT NULL CHECK (state IN ('in-use', 'idle', 'changed', 'kept')),
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (host, path)
);
CREATE INDEX worktrees_by_state ON worktrees (host, state);

-- Each task's last push, by which a person's commit is told from Rotina's own.
CREATE TABLE pushes (
    task_id BIGINT PRIMARY KEY REFERENCES tasks (id),
    body TEXT NOT NULL
);

CREATE TABLE exchange_files (
    path {sorted_text} PRIMARY KEY,
    content {bytes} NOT NULL,
    written_at BIGINT NOT NULL
);
CREATE INDEX exchange_files_by_time ON exchange_files (written_at);

-- Sign-ins to the web page and its API. Only hashes are stored.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
)
