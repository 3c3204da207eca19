package aws

import (
	"errors"
	"fmt"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// consoleFormat reads the CSV that the console's Event history downloads.
var consoleFormat = ingest.Format{
	Name: "aws-event-history", Class: model.ClassLog,
	Columns: record.NewColumns("User name", "AWS access key", "Event time", "Event source", "Event name", "Source IP address",
		"User agent", "Error code", "Resources", "Event ID", "Event type", "Recipient Account Id"),
	Detect: func(rec record.Value) bool {
		return rec.Has("Event time", "Event source", "Event name") && rec.HasAny("User name", "AWS access key")
	},
	Open: func(ingest.Source) ingest.RecordReader { return new(consoleReader).read },
}

type consoleReader struct {
	event    model.Event
	decoder  record.Decoder
	mappings mappings
}

func (r *consoleReader) read(rec record.Value, out *ingest.Output) error {
	cell := func(column string) string { return strings.TrimSpace(rec.Get(column).Text()) }
	at, err := rec.Get("Event time").Time()
	switch {
	case err != nil:
		return fmt.Errorf("the event's time: %w", err)
	case at.IsZero() || cell("Event source") == "" || cell("Event name") == "":
		return errors.New("a row needs Event time, Event source and Event name")
	case cell("Event type") == "AwsServiceEvent" || cell("Event type") == "AwsCloudTrailInsight":
		return nil
	}
	account, err := rec.Get("Recipient Account Id").ID()
	out.Problem("Recipient Account Id", err)
	if account != "" && len(account) < accountDigits { // A spreadsheet drops leading zeros.
		account = strings.Repeat("0", accountDigits-len(account)) + account
	}
	// The export names no role, so it cannot show that one is idle: it is not a log of all requests.
	e := &r.event
	*e = model.Event{Time: at, ID: cell("Event ID"), Call: model.Call{Log: model.LogAudit, Org: account, Probe: model.ProbeMark(cell("User agent"))}}
	if key := cell("AWS access key"); key == "" || isTemporary(key) {
		// For a role, "User name" is the session's name, which its caller chose.
		e.Actor.Provider, e.Session = Name, key
	} else {
		e.Actor = keyActor(key, cell("User name"))
	}
	r.mappings.of(cell("Event source"), cell("Event name")).describe(&e.Call, cell("Error code"))
	if e.Call.Flags |= model.Echo; !rec.Has("Error code") {
		e.Call.Outcome = model.Unknown
	}
	if e.Call.Outcome == model.Unauthenticated {
		e.Detail.SourceIP = addressOf(cell("Source IP address"))
	}
	e.Call.Resource, e.Args = splitARN(r.resource(rec.Get("Resources"), e.Call.Action))
	out.Event(e)
	return nil
}

// resource returns the first listed resource of the action's own service whose ARN can be told.
func (r *consoleReader) resource(list record.Value, action string) string {
	service, _, _ := strings.Cut(action, ":")
	for _, item := range r.decoder.Decode(list).Items() {
		name := item.Get("resourceName").Text()
		if belongsTo(name, service) {
			return name
		}
		if service == "s3" && item.Get("resourceType").Text() == "AWS::S3::Bucket" {
			return "arn:aws:s3:::" + name
		}
	}
	return ""
}
