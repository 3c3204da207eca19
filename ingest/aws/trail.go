package aws

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// trailFormat reads CloudTrail records: in a trail's files, from lookup-events, or as EventBridge forwards them.
var trailFormat = ingest.Format{
	Name: "aws-cloudtrail", Class: model.ClassLog, Envelopes: []string{"Records", "Events"},
	Detect: func(rec record.Value) bool {
		if rec.Has("detail-type") {
			rec = rec.Get("detail")
		}
		return rec.Has("CloudTrailEvent", "EventId") || rec.Has("insightDetails", "eventID") ||
			rec.Has("eventName") && strings.Contains(rec.Get("eventSource").Text(), ".amazonaws.com")
	},
	Open: func(ingest.Source) ingest.RecordReader { return new(trailReader).read },
}

// trailRecord holds the fields of a record that matter.
type trailRecord struct {
	id, source, name, region, account, eventType, category string
	errorCode, errorMessage, sourceIP, userAgent           string
	write                                                  bool
	time, identity, request, response, resources, wrapped  record.Value
}

func (t *trailRecord) set(key string, value record.Value) {
	switch key {
	case "eventID":
		t.id = value.Text()
	case "eventTime":
		t.time = value
	case "eventSource":
		t.source = value.Text()
	case "eventName":
		t.name = value.Text()
	case "eventType":
		t.eventType = value.Text()
	case "eventCategory":
		t.category = value.Text()
	case "readOnly":
		t.write = !value.Blank() && !value.True()
	case "awsRegion":
		t.region = value.Text()
	case "recipientAccountId":
		t.account = value.Text()
	case "errorCode":
		t.errorCode = value.Text()
	case "errorMessage":
		t.errorMessage = value.Text()
	case "sourceIPAddress":
		t.sourceIP = value.Text()
	case "userAgent":
		t.userAgent = value.Text()
	case "userIdentity":
		t.identity = value
	case "requestParameters":
		t.request = value
	case "responseElements":
		t.response = value
	case "resources":
		t.resources = value
	case "CloudTrailEvent", "detail":
		t.wrapped = value
	}
}

// operation is an event's source and name, and mapping its IAM action.
type (
	operation struct{ source, name string }
	mapping   struct {
		action string
		known  bool
	}
)

// mappings spares a file's records the work of naming the same operations again.
type mappings map[operation]mapping

const maxMappings = 20_000

func (m *mappings) of(source, name string) mapping {
	found, ok := (*m)[operation{source, name}]
	if ok {
		return found
	}
	if *m == nil || len(*m) >= maxMappings {
		*m = mappings{}
	}
	service, _, _ := strings.Cut(source, ".")
	found.action = actionOf(service, name)
	key := strings.ToLower(found.action)
	found.known = actions().byName[key].name != "" || actions().operations[key] != nil || anyCovers(freeActions, key)
	(*m)[operation{strings.Clone(source), strings.Clone(name)}] = found
	return found
}

// describe fills in what was called and how it ended.
func (m mapping) describe(call *model.Call, errorCode string) {
	call.Action, call.Error = m.action, errorCode
	call.Outcome, call.Flags = outcomeOf(errorCode)
	// An operation newer than the tables nearly always takes the action of its own name.
	if !m.known {
		call.Permission = m.action
	}
}

type trailReader struct {
	record   trailRecord
	event    model.Event
	decoder  record.Decoder
	mappings mappings
	arns     []string
}

func (r *trailReader) read(rec record.Value, out *ingest.Output) error {
	t, e := &r.record, &r.event
	*t = trailRecord{}
	rec.Each(t.set)
	if t.name == "" && t.wrapped.Present() {
		inner := r.decoder.Decode(t.wrapped)
		if !inner.IsObject() {
			return errors.New("the wrapped CloudTrail event is not valid JSON")
		}
		*t = trailRecord{}
		inner.Each(t.set)
	}
	// Neither is a call: one is a statistic, the other something that a service did by itself.
	if t.eventType == "AwsCloudTrailInsight" || t.eventType == "AwsServiceEvent" {
		return nil
	}
	at, err := t.time.Time()
	switch {
	case err != nil:
		return fmt.Errorf("eventTime: %w", err)
	case at.IsZero() || t.source == "" || t.name == "":
		return errors.New("a CloudTrail record needs eventTime, eventSource and eventName")
	}
	caller := readIdentity(t.identity)
	t.account = cmp.Or(t.account, caller.account, arnPart(caller.arn, arnAccount))
	*e = model.Event{Time: at, ID: t.id, Call: model.Call{Log: model.LogRequests, Org: t.account, Probe: model.ProbeMark(t.userAgent)}}
	e.Actor, e.Session = caller.actor()
	r.describe(&caller)
	out.Body(e, t.request)

	r.arns = t.appendARNs(r.arns[:0], e.Call.Action)
	if len(r.arns) == 0 {
		out.Event(e)
	}
	for _, arn := range r.arns {
		e.Call.Resource, e.Args = splitARN(arn)
		out.Event(e)
		e.Call.Flags |= model.Continued
	}
	lifecycle{record: t, call: e, out: out}.emit()
	return nil
}

func (r *trailReader) describe(caller *identity) {
	t, e := &r.record, &r.event
	// Some services report a failure only in the response.
	code := cmp.Or(t.errorCode, t.response.Get("errorCode").Text())
	if code == "" && t.eventType == "AwsConsoleSignIn" && t.response.Get(t.name).Text() == "Failure" {
		code = "FailedAuthentication"
	}
	r.mappings.of(t.source, t.name).describe(&e.Call, code)
	if caller.invokedBy != "" {
		e.Call.Flags |= model.Indirect
	}
	if t.write && namedAsRead(e.Call.Action) {
		e.Call.Flags |= model.LoggedAsWrite
	}
	// A trail may log these and no management event, so they must not make a day count as covered.
	if t.category == "Data" || t.category == "NetworkActivity" {
		e.Call.Log = model.LogAudit
	}
	switch e.Call.Outcome {
	case model.Denied:
		if lacked := lackedAction(t.errorMessage); lacked != "" && lacked != e.Call.Action {
			e.Call.Permission = lacked
		}
	case model.Unauthenticated:
		e.Detail.SourceIP = addressOf(t.sourceIP)
	default:
	}
}

// addressOf drops what stands in for an address when a service called: its host name, or "AWS Internal".
func addressOf(source string) string {
	if _, err := netip.ParseAddr(source); err != nil {
		return ""
	}
	return source
}
