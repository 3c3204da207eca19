-- What reviewers decided: each imported edit, with its whole self as JSON in state.
CREATE TABLE decision (batch INTEGER, imported BIGINT, id VARCHAR, decision VARCHAR, state VARCHAR);
-- Each workbook as it was written or last imported in full. untouched: nobody has saved it.
CREATE TABLE workbook (path VARCHAR, size BIGINT, modified BIGINT, sha256 VARCHAR, untouched BOOLEAN);
-- The ids that findings had before their credentials' hashes were tied to ids.
CREATE TABLE renamed (old VARCHAR, new VARCHAR);
