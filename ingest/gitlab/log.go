package gitlab

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// isAuthLine recognises auth_json.log, which records rate limiting and names no token.
func isAuthLine(rec record.Value) bool {
	return rec.Has("severity", "time") && (rec.Get("message").Text() == "Rack_Attack" || rec.Has("env", "request_method", "remote_ip"))
}

// logReader reads one file of any of GitLab's logs.
type logReader struct {
	event   model.Event
	request request
	// named holds the names that this file has already given, by kind and number.
	named map[numbered]string
}

type numbered struct {
	kind string
	id   int64
}

func openLog(ingest.Source) ingest.RecordReader {
	r := &logReader{named: map[numbered]string{}}
	return r.read
}

func (r *logReader) read(rec record.Value, out *ingest.Output) error {
	f := &r.request
	f.read(rec)
	switch {
	case f.controller.Present() || f.subcomponent != "" && f.subcomponent != "api_json" && f.subcomponent != "audit_json":
		return nil
	case f.route != "" || f.method != "" && strings.Contains(f.path, "/api/"):
		return r.readRequest(out)
	case isAuditEvent(rec):
		return r.readAuditEvent(rec, out)
	case rec.HasAny("severity", "level") && rec.HasAny("message", "msg"):
		return nil // Another of the instance's logs, on the same stream.
	}
	return errors.New("neither a line of api_json.log, with method and path, nor an audit event, with author_id and entity_type")
}

// name records the name behind a number, once for each file.
func (r *logReader) name(kind string, id record.Value, name string, out *ingest.Output) {
	n, err := id.Int()
	if key := (numbered{kind, n}); err == nil && n > 0 && name != "" && r.named[key] != name {
		r.named[key] = strings.Clone(name)
		out.Name(model.Name{Provider: Name, ID: byID(kind, id.Text()), Name: r.named[key]})
	}
}

func requiredTime(field string, v record.Value) (time.Time, error) {
	t, err := v.Time()
	if err != nil {
		return t, fmt.Errorf("%s: %w", field, err)
	}
	if t.IsZero() {
		return t, fmt.Errorf("%s is missing", field)
	}
	return t, nil
}
