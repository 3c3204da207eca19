-- Format 1. Times are microseconds since 1970, UTC, and 0 for none.

CREATE TABLE format AS SELECT 1 AS version;

-- The ledger: one row for each version of a log or inventory that was read.
CREATE TABLE ledger (
  id INTEGER, path VARCHAR, current BOOLEAN, class VARCHAR, format VARCHAR, status VARCHAR, reason VARCHAR,
  size BIGINT, modified BIGINT, sha256 VARCHAR,
  records BIGINT, loaded BIGINT, duplicate BIGINT, ignored BIGINT, rejected BIGINT, last_rejected BIGINT,
  first_event BIGINT, last_event BIGINT, horizon BIGINT, fields VARCHAR, problems VARCHAR, recipe VARCHAR);

-- The ranges of a remote source's paths that need not be listed again. Losing them costs one whole listing.
CREATE TABLE settled (source VARCHAR, first VARCHAR, last VARCHAR, swept BIGINT);

-- zstd is named where it loads faster than what DuckDB would choose.
-- Each distinct actor and call once, as its fields joined by chr(31). dictionary.go gives their order.
CREATE TABLE actor (id INTEGER, packed VARCHAR USING COMPRESSION zstd);
CREATE TABLE call (id INTEGER, packed VARCHAR USING COMPRESSION zstd);

-- An event stands for weight events from time to time + span. key is a hash of its id and content, and is odd if
-- it has an id. a2a is 1 if it is about an agent's task, callback or artifact, so that questions about those pass over
-- the rest. For a faster load, event_id holds its text as bytes, the last four are NULL where empty, and compressions
-- are named.
CREATE TABLE event (
  time BIGINT USING COMPRESSION bitpacking, kind INTEGER USING COMPRESSION rle, a2a INTEGER USING COMPRESSION rle,
  actor INTEGER USING COMPRESSION bitpacking, call INTEGER USING COMPRESSION bitpacking,
  weight INTEGER USING COMPRESSION rle, span BIGINT USING COMPRESSION rle, key BIGINT USING COMPRESSION uncompressed,
  input INTEGER USING COMPRESSION rle, record BIGINT USING COMPRESSION bitpacking,
  event_id BLOB USING COMPRESSION uncompressed, args VARCHAR USING COMPRESSION zstd, session VARCHAR, task VARCHAR, detail VARCHAR);

-- A day of a log may have several rows, from several runs.
CREATE TABLE log_day (provider VARCHAR, org VARCHAR, log VARCHAR, first BIGINT, last BIGINT);

CREATE TABLE page (id INTEGER, input INTEGER, listing VARCHAR, taken BIGINT, precision VARCHAR, completeness VARCHAR, rows INTEGER);
-- state is the row as JSON, without its last use, which is NULL if unknown. Most days it is yesterday's.
CREATE TABLE token (page INTEGER, record BIGINT, state VARCHAR USING COMPRESSION zstd, last_used BIGINT);
CREATE TABLE owner (input INTEGER, provider VARCHAR, task VARCHAR, principal VARCHAR, tenant VARCHAR);
CREATE TABLE name (provider VARCHAR, id VARCHAR, name VARCHAR);

CREATE TABLE run (id INTEGER, as_of BIGINT, summary VARCHAR);
-- The latest state of every finding ever reported, as JSON, and each change of its status.
CREATE TABLE finding (id VARCHAR, status VARCHAR, state VARCHAR);
CREATE TABLE finding_change (id VARCHAR, run INTEGER, as_of BIGINT, status VARCHAR, note VARCHAR);
-- Each version of a task's registers or an agent's policy, as JSON; '' once it is deleted.
CREATE TABLE declaration (kind VARCHAR, name VARCHAR, run INTEGER, as_of BIGINT, file VARCHAR, body VARCHAR);
