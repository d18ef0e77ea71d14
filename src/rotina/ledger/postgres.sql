-- What only a shared ledger has. Procrastinate holds one job for each run that is ready and not yet taken, in the
-- queue of its task's route. Triggers keep them in step, inside the transaction that changes the run.

CREATE INDEX runs_released ON runs (host) WHERE reason = 'released' AND owner IS NOT NULL;
CREATE INDEX jobs_by_run ON procrastinate_jobs (((args ->> 'run_id')::bigint));

-- A queue's name becomes part of a channel's, which has room for 40 bytes of it.
CREATE FUNCTION queue_of(route text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN octet_length(route) <= 40 THEN route
                ELSE left(encode(sha256(convert_to(route, 'UTF8')), 'hex'), 40) END
$$;

CREATE FUNCTION withdraw(run bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM procrastinate_finish_job_v1(id, 'succeeded', true)
    FROM procrastinate_jobs WHERE (args ->> 'run_id')::bigint = run AND status IN ('todo', 'doing');
END $$;

CREATE FUNCTION offer(run bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM procrastinate_defer_jobs_v1(ARRAY[
        ROW(queue_of(t.route), 'rotina.run', 0, NULL, NULL, jsonb_build_object('run_id', run), NULL)
    ]::procrastinate_job_to_defer_v1[])
    FROM runs r JOIN tasks t ON t.id = r.task_id WHERE r.id = run AND r.state = 'queued';
END $$;

-- At commit, so that a run which its own transaction has already started costs no job.
CREATE FUNCTION run_queued() RETURNS trigger LANGUAGE plpgsql SET search_path = rotina AS $$
BEGIN
    PERFORM offer(NEW.id);
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER run_queued AFTER INSERT ON runs INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.state = 'queued') EXECUTE FUNCTION run_queued();

CREATE FUNCTION run_taken() RETURNS trigger LANGUAGE plpgsql SET search_path = rotina AS $$
BEGIN
    PERFORM withdraw(NEW.id);
    RETURN NULL;
END $$;
CREATE TRIGGER run_taken AFTER UPDATE OF state ON runs
    FOR EACH ROW WHEN (OLD.state = 'queued' AND NEW.state <> 'queued') EXECUTE FUNCTION run_taken();

-- The next run of a project that the whole team shares may belong to another pool than the one that freed it.
CREATE FUNCTION project_freed() RETURNS trigger LANGUAGE plpgsql SET search_path = rotina AS $$
DECLARE
    run bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM claims WHERE host = OLD.host AND resource = OLD.resource) THEN
        FOR run IN
            SELECT min(r.id) FROM runs r JOIN tasks t ON t.id = r.task_id
            WHERE r.state = 'queued' AND r.finished_at IS NULL
                AND 'project:team:' || rtrim(t.project, '/') = OLD.resource
            GROUP BY t.route
        LOOP
            PERFORM withdraw(run);
            PERFORM offer(run);
        END LOOP;
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER project_freed AFTER DELETE ON claims INITIALLY DEFERRED
    FOR EACH ROW WHEN (OLD.host = '*') EXECUTE FUNCTION project_freed();
