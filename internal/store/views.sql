-- The views that query offers. docs/query.md describes each column.

CREATE TEMP MACRO moment(micros) AS make_timestamp(nullif(micros, 0));

CREATE TEMP VIEW actor_fields AS
SELECT id AS actor, f[1] AS provider, nullif(f[7], '') AS principal, nullif(f[8], '') AS tenant,
       coalesce(nullif(f[4], ''), max(nullif(f[4], '')) FILTER (f[5] LIKE 'hash:%') OVER (PARTITION BY f[1], f[5]),
                nullif(regexp_extract(f[5], ':([^\x1e]*)$', 1), '')) AS credential
FROM (SELECT id, string_split(packed, chr(31)) AS f FROM store.actor);

CREATE TEMP VIEW call_fields AS
SELECT id AS call, nullif(f[2]::INTEGER, 0) AS status, f[4] AS log, nullif(f[5], '') AS org, nullif(f[6], '') AS method,
       nullif(f[7], '') AS pattern, nullif(replace(f[7], '...}', '}'), '') AS route, nullif(f[8], '') AS action,
       nullif(f[9], '') AS resource, nullif(f[12], '') AS resource_tenant, nullif(f[13], '') AS permission, f[14] AS outcome,
       nullif(f[15], '') AS error, nullif(f[16], '') AS operation, nullif(f[17], '') AS skill, nullif(f[18], '') AS task_state
FROM (SELECT id, string_split(packed, chr(31)) AS f FROM store.call);

CREATE TEMP VIEW events AS
SELECT moment(time) AS time,
       CASE kind WHEN 0 THEN 'call' WHEN 1 THEN 'issued' WHEN 2 THEN 'revoked' WHEN 3 THEN 'restored' WHEN 4 THEN 'disabled'
                 WHEN 5 THEN 'enabled' WHEN 6 THEN 'approved' WHEN 7 THEN 'granted' WHEN 8 THEN 'log_stopped' WHEN 9 THEN 'log_started'
                 WHEN 20 THEN 'task_created' WHEN 21 THEN 'task_listed' WHEN 22 THEN 'task_referenced' END AS kind,
       provider, credential, principal, tenant, session, log, org, method, route,
       if(args IS NULL, route, list_reduce(string_split(args, chr(31)), lambda path, arg: regexp_replace(path, '\{[^}]*\}', arg), pattern)) AS path,
       action, resource, resource_tenant, permission, outcome, c.status, error, operation, task, task_state, skill,
       detail::JSON AS detail, weight AS count, nullif(decode(event_id), '') AS event_id, l.path AS file, record
FROM store.event JOIN actor_fields USING (actor) JOIN call_fields c USING (call) JOIN store.ledger l ON l.id = input;

CREATE TEMP VIEW calls AS SELECT * EXCLUDE (kind) FROM events WHERE kind = 'call';

CREATE TEMP VIEW tokens AS
SELECT moment(taken) AS snapshot, listing::JSON->>'kind' AS listing, s->>'provider' AS provider, s->>'id' AS id, s->>'type' AS type,
       s->>'name' AS name, s->>'owner' AS owner, s->>'org' AS org,
       from_json(s->'permissions', '["VARCHAR"]') AS permissions, from_json(s->'resources', '["VARCHAR"]') AS resources,
       (s->>'created')::TIMESTAMP AS created_at, moment(last_used) AS last_used_at, (s->'expires'->>'at')::TIMESTAMP AS expires_at,
       coalesce(s->>'state', 'live') AS state, path AS file, record
FROM (SELECT *, state::JSON AS s FROM store.token) t JOIN store.page p ON p.id = t.page JOIN store.ledger l ON l.id = p.input;

CREATE TEMP VIEW findings AS
SELECT id, s->>'rule' AS rule, s->>'category' AS category, s->>'severity' AS severity, s->>'confidence' AS confidence, status,
       s->>'provider' AS provider, s->>'credential' AS credential, s->>'credential_name' AS credential_name, s->>'principal' AS principal,
       s->>'task' AS task, s->>'owner' AS owner, s->>'permission' AS permission, s->>'resource' AS resource, s->>'call' AS call,
       (s->>'count')::BIGINT AS count, (s->>'first_seen')::TIMESTAMP AS first_seen, (s->>'last_seen')::TIMESTAMP AS last_seen,
       s->>'summary' AS summary, s->>'fix' AS fix
FROM (SELECT *, state::JSON AS s FROM store.finding);

CREATE TEMP VIEW finding_history AS SELECT id, moment(as_of) AS as_of, status, note FROM store.finding_change;

CREATE TEMP VIEW inputs AS
SELECT path, format, status, records, loaded, duplicate, ignored, rejected, size, sha256,
       moment(first_event) AS first_event, moment(last_event) AS last_event
FROM store.ledger WHERE current;
