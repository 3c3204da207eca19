package trino

import (
	"fmt"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// log says, in SQL over a record rec, which records of a format are alike: they must give events with the same
// actor, call, session and task. Records are alike if they agree in all their fields but those that are listed as
// varying, so a field that is not known here can only make groups smaller.
type log struct {
	format string
	// records is the array of records in a line.
	records string
	// id is the field that tells duplicates. time is in microseconds, or NULL unless plainly written.
	id, time string
	// path is the request's path without its query.
	path string
	// groupable spares a second reading of events that are needed singly in any case.
	groupable string
	// varies tests a field's name, and kept is what matters of those fields all the same.
	varies string
	kept   func(providers []string) []string
}

var logs = map[string]log{
	"github": {
		format: "github-audit", records: "ARRAY[line]", id: "_document_id", path: withoutQuery("url_path"),
		time:      fmt.Sprintf(`IF(regexp_like(%s, '\A[1-9][0-9]{12}\z'), CAST(%[1]s AS bigint) * 1000)`, field("@timestamp")),
		groupable: fmt.Sprintf("(%s = 'api.request' OR starts_with(%[1]s, 'git.'))", field("action")),
		varies: "name IN (" + literals("@timestamp", "created_at", "_document_id", "request_id", "url_path", "query_string", "request_body",
			"rate_limit_remaining", "user_agent", "actor_ip", "actor_location") + ")",
		kept: func([]string) []string {
			return []string{gitHubPaths.sql(), probeAgent("user_agent"), "IF(" + field("rate_limit_remaining") + " = '0', 'exhausted')"}
		},
	},
	"cloudtrail": {
		format: "aws-cloudtrail", id: "eventID", time: isoTime("eventTime"), path: "''",
		records: `IF(try(json_size(line, '$.Records')) > 0,
			coalesce(try(transform(CAST(json_extract(line, '$.Records') AS array(json)), item -> coalesce(json_format(item), 'null'))), ARRAY[line]), ARRAY[line])`,
		groupable: fmt.Sprintf(`(%s NOT IN ('iam.amazonaws.com', 'cloudtrail.amazonaws.com') OR regexp_like(%s, '\A(Get|List|Describe|Lookup)'))`,
			field("eventSource"), field("eventName")),
		varies: "name IN (" + literals("eventID", "eventTime", "requestID", "sharedEventID", "sourceIPAddress", "userAgent", "tlsDetails", "additionalEventData") +
			") OR name IN ('requestParameters', 'responseElements', 'resources') AND " + inBucket,
		kept: func([]string) []string {
			return []string{probeAgent("userAgent"), nested("requestParameters", "bucketName"), nested("responseElements", "errorCode")}
		},
	},
	"neutral": {
		format: "neutral-events", records: "ARRAY[line]", id: "id", time: isoTime("time"), path: withoutQuery("path"),
		groupable: fmt.Sprintf("%s IN ('', 'call') AND %s = '' AND %s = ''", field("kind"), field("task"), field("created_task")),
		varies:    "name IN ('id', 'time', 'path', 'params', 'source_ip', 'user_agent')",
		kept: func(providers []string) []string {
			// An A2A call's path names its task.
			plain := fmt.Sprintf(`regexp_like(%s, '\A[a-z0-9._-]+\z') AND %[1]s NOT IN (%s) AND none_match(map_keys(rec), name -> regexp_like(name, '(?i)operation|task'))`,
				field("provider"), literals(append([]string{""}, providers...)...))
			return []string{fmt.Sprintf("IF(%s, %s, path)", plain, plainPaths.sql()), probeAgent("user_agent")}
		},
	},
}

// inBucket holds for a call to S3 whose resource is its bucket, whatever the object.
var inBucket = fmt.Sprintf(`%s = 's3.amazonaws.com' AND regexp_like(%s, '\A[a-z0-9.-]+\z')`, field("eventSource"), nested("requestParameters", "bucketName"))

func field(name string) string {
	return "coalesce(try(CAST(element_at(rec, " + literal(name) + ") AS varchar)), '')"
}

func nested(name, inner string) string {
	return fmt.Sprintf("coalesce(json_extract_scalar(element_at(rec, %s), %s), '')", literal(name), literal("$."+inner))
}

func withoutQuery(name string) string {
	return fmt.Sprintf(`regexp_replace(%s, '(?s)\A([^?]+)\?.*', '$1')`, field(name))
}

func probeAgent(name string) string {
	return fmt.Sprintf("IF(starts_with(%s, %s), %[1]s)", field(name), literal(model.ProbeAgent))
}

// isoTime reads RFC 3339. The fraction is added apart, since Trino's own reading keeps only milliseconds.
func isoTime(name string) string {
	return fmt.Sprintf(`IF(regexp_like(%s, '\A2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2})\z'),
		try(CAST(to_unixtime(from_iso8601_timestamp(regexp_replace(%[1]s, '\.[0-9]+'))) AS bigint)) * 1000000
		+ CAST(rpad(coalesce(regexp_extract(%[1]s, '\.([0-9]+)', 1), ''), 6, '0') AS bigint))`, field(name))
}

// folding tells the paths that have one route: those that differ only in ids below a root, or in the name of a
// file in a folder below a tree. Its patterns mean the same to Trino and to Go.
type folding struct{ root, tree string }

const (
	// plainSegment needs no decoding, and is no dot segment.
	plainSegment = `/\.?[A-Za-z0-9_-][A-Za-z0-9_.-]*`
	plainPath    = `\A(?:` + plainSegment + `)+\z`
	// idSegment is a number, a name and a number, a UUID or a commit. It must hold a digit too.
	idSegment = `\A(?:(?:[A-Za-z]+[_-])?[0-9]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40})\z`

	repository = `\A(?:/api/v3)?(?:/repos` + plainSegment + plainSegment + `|/repositories/[0-9]+)/`
)

var (
	gitHubPaths = folding{root: repository, tree: `(` + repository + `contents)/[^/]+/.+`}
	plainPaths  = folding{root: `\A/`}
)

func (f folding) sql() string {
	var cases strings.Builder
	fmt.Fprintf(&cases, "CASE WHEN NOT (regexp_like(path, %s) AND regexp_like(path, %s)) THEN path", literal(plainPath), literal(f.root))
	if f.tree != "" {
		fmt.Fprintf(&cases, " WHEN regexp_like(path, %s) THEN regexp_extract(path, %[1]s, 1) || '/0/0'", literal(f.tree))
	}
	fmt.Fprintf(&cases, ` ELSE regexp_extract(path, %s) || array_join(transform(split(regexp_replace(path, %[1]s), '/'),
		part -> IF(regexp_like(part, %s) AND regexp_like(part, '[0-9]'), '0', part)), '/') END`, literal(f.root), literal(idSegment))
	return cases.String()
}
