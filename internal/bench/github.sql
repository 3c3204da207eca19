-- The afternoon's alternative to scopedrift: load the audit stream, drop repeats, and total each token's calls.
-- It joins no inventory, matches no register and writes no report.
SET preserve_insertion_order = false;

CREATE TABLE events AS
SELECT DISTINCT ON (_document_id)
       _document_id, epoch_ms("@timestamp") AS happened, action, actor, org, repo, token_id, hashed_token,
       request_method, route, url_path, status_code, request_body
FROM read_json('logs/**/*.gz', format = 'newline_delimited', columns = {
       _document_id: 'VARCHAR', "@timestamp": 'BIGINT', action: 'VARCHAR', actor: 'VARCHAR', org: 'VARCHAR', repo: 'VARCHAR',
       token_id: 'BIGINT', hashed_token: 'VARCHAR', request_method: 'VARCHAR', route: 'VARCHAR', url_path: 'VARCHAR',
       status_code: 'INTEGER', request_body: 'VARCHAR'});

CREATE TABLE totals AS
SELECT token_id, repo, request_method, route, status_code < 400 AS worked, happened::DATE AS day,
       count(*) AS calls, min(happened) AS first_call, max(happened) AS last_call
FROM events GROUP BY ALL;

SELECT count(DISTINCT token_id), sum(calls) FROM totals;
