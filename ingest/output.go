package ingest

import (
	"fmt"
	"time"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Output takes what a format reads from one file.
type Output struct {
	options  *Options
	sink     Sink
	input    model.Input
	contents model.Contents
	pages    pages
	params   paramReader

	// sheet and line are the current record's place, and parts what it has given so far.
	sheet string
	line  int64
	parts int32
	// group is the row that the current record came in, if it came in one.
	group Row
}

// Event records an event. One record may give several; the first is the one that is counted.
func (o *Output) Event(e *model.Event) {
	if o.input.First.IsZero() || e.Time.Before(o.input.First) {
		o.input.First = e.Time
	}
	if e.Time.After(o.input.Last) {
		o.input.Last = e.Time
	}
	o.write(e)
	if e.CreatedTask == "" && len(e.ListedTasks)+len(e.ReferencedTasks) == 0 {
		return
	}
	derived := model.Event{Time: e.Time, ID: e.ID, Actor: e.Actor, Call: e.Call, Args: e.Args, Session: e.Session}
	add := func(kind model.Kind, tasks ...string) {
		for _, task := range tasks {
			if derived.Call.Kind, derived.Task = kind, task; task != "" && task != e.Task {
				o.write(&derived)
			}
		}
	}
	// A call that was turned away created nothing, whatever id the log shows.
	if outcome := e.Call.Outcome; outcome != model.Denied && outcome != model.Unauthenticated && outcome != model.NotFound {
		add(model.KindTaskCreated, e.CreatedTask)
	}
	add(model.KindTaskListed, e.ListedTasks...)
	add(model.KindTaskReferenced, e.ReferencedTasks...)
}

func (o *Output) write(e *model.Event) {
	if e.Time.Before(o.options.Horizon) && !e.Call.Kind.Lasting() {
		o.input.Horizon = o.options.Horizon
		return
	}
	if o.group.Weight > 1 {
		e = o.group.weigh(e)
	}
	o.sink.Write(e, model.Origin{Input: o.input.ID, Record: o.input.Records, Part: o.parts})
	o.parts++
}

// Token records a row of an inventory.
func (o *Output) Token(listing model.Listing, token model.Token) {
	token.Record = o.input.Records
	o.pages.add(listing, token)
	o.parts++
}

// Taken records the time at which an inventory says it was made.
func (o *Output) Taken(taken model.Taken) { o.pages.state(taken) }

// StatedOrg is the organisation that a collected inventory's header names, if there is one.
func (o *Output) StatedOrg() string { return o.pages.header.Org }

// Incomplete records that an inventory says it was cut short.
func (o *Output) Incomplete() { o.pages.completeness = model.Incomplete }

// Owner records whose a task is.
func (o *Output) Owner(owner model.TaskOwner) {
	redact(&owner.Provider, &owner.Task, &owner.Principal, &owner.Tenant)
	o.contents.Owners = append(o.contents.Owners, owner)
	o.parts++
}

// Name records, from an inventory, the name behind an id. A log gives names in its calls.
func (o *Output) Name(name model.Name) {
	redact(&name.Provider, &name.ID, &name.Name)
	o.contents.Names = append(o.contents.Names, name)
}

// Documents records cards or probe results.
func (o *Output) Documents(docs model.Documents) {
	o.contents.Add(docs)
	o.parts++
}

// Broken records that the file holds a document which does not load.
func (o *Output) Broken() {
	o.contents.Broken = append(o.contents.Broken, model.BrokenRegister{File: o.input.Path})
}

// Line is where the current record starts.
func (o *Output) Line() int64 { return o.line }

// Problem reports a bad optional field, which costs only that field. A nil error is no problem.
func (o *Output) Problem(field string, err error) {
	if err != nil {
		o.problem(fmt.Sprintf("%s was left out: %v", field, err))
	}
}

func (o *Output) problem(text string) {
	if len(o.input.Problems) > model.MaxProblems {
		return
	}
	if o.sheet != "" {
		text = fmt.Sprintf("in sheet %q, %s", o.sheet, text)
	}
	redact(&text)
	o.input.Problem(o.line, text)
}

// Time reads an optional time. A bad one is reported and comes back as the zero time.
func (o *Output) Time(field string, v record.Value) time.Time {
	t, err := v.Time()
	o.Problem(field, err)
	return t
}

var neverWords = record.NewColumns("never", "never used", "no expiry", "no expiration", "none", "null", "nil")

// Moment reads a time for which a blank means never. A missing or bad one is unknown.
func (o *Output) Moment(field string, v record.Value) model.Moment {
	if !v.Present() {
		return model.Moment{}
	}
	t, err := v.Time()
	if err != nil && neverWords[neverWords.Name(v.Text())] == "" {
		o.Problem(field, err)
		return model.Moment{}
	}
	return model.At(t)
}

// Deadline is Moment for the time after which a token must not work. A bare date proves nothing about its own
// day, so it stands for the end of that day.
func (o *Output) Deadline(field string, v record.Value) model.Moment {
	moment := o.Moment(field, v)
	if v.DateOnly() {
		moment.At = moment.At.Add(model.Day - time.Second)
	}
	return moment
}

// take runs a reader on one record and accounts for the result.
func (o *Output) take(read RecordReader, rec record.Record) {
	o.input.Records++
	o.line, o.parts = rec.Line, 0
	err := rec.Err
	if err == nil {
		err = read(rec.Value, o)
	}
	events := max(o.group.Weight, 1)
	records := events + o.group.Duplicates
	o.input.Records += records - 1
	switch {
	case o.parts > 0:
		o.input.Loaded += events
		o.input.Duplicate += o.group.Duplicates
		o.Problem("part of the record", err)
	case err != nil:
		o.input.Rejected += records
		o.input.LastRejected = o.input.Records
		o.problem(err.Error())
	default:
		o.input.Ignored += records
	}
}
