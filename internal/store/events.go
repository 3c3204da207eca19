package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Events reads stored events as they stood at one time. Uses with the same actor or call share one value, which
// the caller may change.
type Events struct {
	store    *Store
	from, to int64
	*unpacked
}

// unpacked holds the actors and calls that uses have needed so far.
type unpacked struct {
	mu     sync.Mutex
	dict   *dictionaries
	actors []*model.Actor
	calls  []*model.Call
}

// Through returns the same reader on another connection, which Beside gave.
func (e *Events) Through(side *Store) *Events { return &Events{side, e.from, e.to, e.unpacked} }

// Events returns a reader for the window that ends at asOf. Later events are not looked at.
func (s *Store) Events(ctx context.Context, from, asOf time.Time) (*Events, error) {
	dict, err := s.dictionaries(ctx)
	if err != nil {
		return nil, err
	}
	return &Events{s, from.UnixMicro(), asOf.UnixMicro(), &unpacked{
		dict: dict, actors: make([]*model.Actor, len(dict.actors.packed)), calls: make([]*model.Call, len(dict.calls.packed)),
	}}, nil
}

func (e *Events) use(actor, call int32, count, first, last int64) model.Use {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.actors[actor] == nil {
		e.actors[actor] = new(model.Actor)
		unpackActor(e.dict.actors.packed[actor], e.actors[actor])
	}
	if e.calls[call] == nil {
		e.calls[call] = new(model.Call)
		unpackCall(e.dict.calls.packed[call], e.calls[call])
	}
	return model.Use{
		Actor: e.actors[actor], Call: e.calls[call], ActorID: actor, CallID: call,
		Count: count, First: fromMicros(first), Last: fromMicros(min(last, e.to)), Detail: &noDetail,
	}
}

var noDetail model.Detail

// grouped and concrete are the columns that the queries for uses select.
const (
	grouped  = "actor, call, sum(weight)::BIGINT, min(time), max(time + span)"
	concrete = grouped + ", args, session, task, detail"
)

// Usage groups the calls by actor and call: those in the window, and apart from them those before it.
func (e *Events) Usage(ctx context.Context) (recent, earlier []model.Use, err error) {
	var (
		actor, call        int32
		count, first, last int64
	)
	err = e.store.each(ctx, "SELECT "+grouped+" FROM event WHERE kind = 0 AND time <= $2 GROUP BY actor, call, time >= $1",
		[]any{e.from, e.to}, []any{&actor, &call, &count, &first, &last}, func() error {
			if first >= e.from {
				recent = append(recent, e.use(actor, call, count, first, last))
			} else {
				earlier = append(earlier, e.use(actor, call, count, first, last))
			}
			return nil
		})
	return recent, earlier, err
}

// concreteUses runs a query that selects the concrete columns, then any extra ones.
func (e *Events) concreteUses(ctx context.Context, query string, args []any, extra []any, each func(model.Use)) error {
	var (
		actor, call                   int32
		count, first, last            int64
		values, session, task, detail sql.NullString
		details                       = map[string]*model.Detail{"": &noDetail}
	)
	dest := append([]any{&actor, &call, &count, &first, &last, &values, &session, &task, &detail}, extra...)
	return e.store.each(ctx, query, args, dest, func() error {
		u := e.use(actor, call, count, first, last)
		u.Concrete, u.Args, u.Session, u.Task, u.Detail = true, values.String, session.String, task.String, details[detail.String]
		if u.Detail == nil {
			u.Detail = new(model.Detail)
			if err := json.Unmarshal([]byte(detail.String), u.Detail); err != nil {
				return err
			}
			details[detail.String] = u.Detail
		}
		each(u)
		return nil
	})
}

func (e *Events) list(ctx context.Context, query string, args ...any) ([]model.Use, error) {
	var uses []model.Use
	err := e.concreteUses(ctx, query, args, nil, func(u model.Use) { uses = append(uses, u) })
	return uses, err
}

const singly = "SELECT actor, call, weight::BIGINT, time, time + span, args, session, task, detail FROM event "

// Lifecycle lists, at any age and in order, the events that are not calls. It leaves out the issuing of
// sessions, of which there can be millions; SessionsFrom finds those that matter.
func (e *Events) Lifecycle(ctx context.Context) ([]model.Use, error) {
	return e.list(ctx, singly+"WHERE kind BETWEEN 1 AND 19 AND time <= ? AND (kind > 1 OR session IS NULL) ORDER BY time, key", e.to)
}

// SessionsFrom lists the issuing of the sessions that the given credential ids or sessions made.
func (e *Events) SessionsFrom(ctx context.Context, credentials, sessions []string) ([]model.Use, error) {
	// No id is the separator. It keeps the lists from being empty, and so without a type.
	return e.list(ctx, singly+`WHERE kind = 1 AND session IS NOT NULL AND time <= $1
		AND (json_extract_string(detail, '$.parent.id') IN (SELECT unnest($2))
		  OR json_extract_string(detail, '$.parent_session') IN (SELECT unnest($3))) ORDER BY time, key`,
		e.to, append(credentials, separator), append(sessions, separator))
}

// SessionsOf lists the issuing, before a time, of the sessions that roll up to the credential with an id.
func (e *Events) SessionsOf(ctx context.Context, credential string, before time.Time) ([]model.Use, error) {
	return e.list(ctx, singly+`WHERE kind = 1 AND session IS NOT NULL AND time < ?
		AND actor IN (SELECT id FROM actor WHERE split_part(packed, chr(31), 4) = ?)`, before.UnixMicro(), credential)
}

// Want asks for a group of calls in more detail.
type Want struct {
	Actor, Call int32
	// Concrete splits the group by path and request fields, and BySession by session.
	Concrete, BySession bool
	// Singly, if set, is the time after which each call comes back by itself, with its session.
	Singly time.Time
}

const refine = "SELECT " + concrete + ` FROM (
  SELECT actor, call, weight, time, span, '' AS task,
         if(time > singly OR watched.id IS NOT NULL, time, 0) AS apart,
         if(by_session OR apart > 0, e.session, NULL) AS session,
         if(concrete OR apart > 0, e.args, NULL) AS args, if(concrete OR apart > 0, e.detail, NULL) AS detail
  FROM event e JOIN wanted USING (actor, call) LEFT JOIN watched ON watched.id = e.session
  WHERE kind = 0 AND time BETWEEN ? AND ?)
GROUP BY actor, call, args, session, task, detail, apart`

// Refine returns the wanted groups of the window in more detail. Their calls in the watched sessions come back
// singly.
func (e *Events) Refine(ctx context.Context, wants []Want, watched []string) ([]model.Use, error) {
	if len(wants) == 0 {
		return nil, nil
	}
	err := errors.Join(
		fill(ctx, e.store, "watched", "id VARCHAR", watched, func(session *string) []driver.Value { return []driver.Value{*session} }),
		fill(ctx, e.store, "wanted", "actor INTEGER, call INTEGER, concrete BOOLEAN, by_session BOOLEAN, singly BIGINT", wants, func(w *Want) []driver.Value {
			after := int64(math.MaxInt64)
			if !w.Singly.IsZero() {
				after = w.Singly.UnixMicro()
			}
			return []driver.Value{w.Actor, w.Call, w.Concrete, w.BySession, after}
		}))
	if err != nil {
		return nil, err
	}
	return e.list(ctx, refine, e.from, e.to)
}

// Locate fills in where the evidence's events were read.
func (e *Events) Locate(ctx context.Context, evidence []*model.Evidence) error {
	waiting := map[model.EventKey][]*model.Evidence{}
	var keys []model.EventKey
	for _, item := range evidence {
		if waiting[item.Event] == nil {
			keys = append(keys, item.Event)
		}
		waiting[item.Event] = append(waiting[item.Event], item)
	}
	if len(keys) == 0 {
		return nil
	}
	if err := fill(ctx, e.store, "sought", "actor INTEGER, call INTEGER, time BIGINT", keys, func(k *model.EventKey) []driver.Value {
		return []driver.Value{k.Actor, k.Call, k.Time}
	}); err != nil {
		return err
	}
	var (
		key      model.EventKey
		file, id string
		record   int64
	)
	return e.store.each(ctx, `SELECT DISTINCT ON (s.actor, s.call, s.time) s.actor, s.call, s.time, path, record, event_id
		FROM event e JOIN sought s ON e.time = s.time JOIN ledger ON ledger.id = input
		WHERE s.actor < 0 OR e.actor = s.actor AND e.call = s.call
		ORDER BY s.actor, s.call, s.time, key`, nil, []any{&key.Actor, &key.Call, &key.Time, &file, &record, &id}, func() error {
		for _, item := range waiting[key] {
			item.File, item.Record, item.EventID = file, record, id
		}
		return nil
	})
}

// LogDays lists the days on which each log holds events.
func (e *Events) LogDays(ctx context.Context) ([]model.LogDay, error) {
	var (
		days        []model.LogDay
		d           model.LogDay
		first, last int64
	)
	err := e.store.each(ctx, `SELECT provider, org, log, min(first), least(max(last), $1) FROM log_day WHERE first <= $1
		GROUP BY provider, org, log, first // 86400000000 ORDER BY ALL`, []any{e.to},
		[]any{&d.Provider, &d.Org, (*string)(&d.Log), &first, &last}, func() error {
			d.First, d.Last = fromMicros(first), fromMicros(last)
			days = append(days, d)
			return nil
		})
	return days, err
}
