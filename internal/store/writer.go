package store

import (
	"encoding/binary"
	"encoding/json"
	"hash/maphash"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// maxCached bounds a writer's memory of the actors and calls that it has seen.
const maxCached = 200_000

// cacheSeed is random, so that no caller can choose a path whose hash is another's.
var cacheSeed = maphash.MakeSeed()

// Writer stages events for a Load. Each goroutine needs its own.
type Writer struct {
	load          *Load
	batch         batch
	actors, calls map[uint64]interned
	logs          map[logName]int32
	days          map[logDay]*model.LogDay
	scratch       []byte
	err           error
}

type interned struct {
	id, log  int32
	identity uint64
}

type logName struct {
	provider, org string
	log           model.Log
}

type logDay struct{ log, day int32 }

// Write implements ingest.Sink. An error is kept for Load.Commit.
func (w *Writer) Write(e *model.Event, origin model.Origin) {
	if w.err != nil {
		return
	}
	actor, call := w.actor(&e.Actor), w.call(e)
	b, row, at := &w.batch, w.batch.rows(), e.Time.UnixMicro()
	w.cover(call, e)

	key := binary.LittleEndian.AppendUint64(w.scratch[:0], uint64(at))
	key = binary.LittleEndian.AppendUint64(key, actor.identity)
	key = binary.LittleEndian.AppendUint64(key, call.identity)
	key = binary.LittleEndian.AppendUint64(key, e.Digest)
	key = appendTexts(key, &e.ID, &e.Args, &e.Session, &e.Task)
	if !e.Detail.Empty() {
		detail := w.encode(&e.Detail)
		b.detail.set(row, detail)
		// Which request fields are kept depends on the registers, so the digest stands for them.
		if rest := e.Detail; rest.Params == nil {
			key = append(key, detail...)
		} else if rest.Params = nil; !rest.Empty() {
			key = append(key, w.encode(&rest)...)
		}
	}
	w.scratch = key

	b.time.add(at)
	b.key.add(int64(xxh3.Hash(key)&^1) | int64(min(len(e.ID), 1)))
	b.record.add(origin.Record)
	b.actor.add(actor.id)
	b.call.add(call.id)
	b.input.add(origin.Input)
	b.kind.set(row, int32(e.Call.Kind))
	if e.Call.Operation != "" || e.Task != "" || e.Detail.PushURL != "" || len(e.Detail.Artifacts) > 0 {
		b.a2a.set(row, 1)
	}
	b.part.set(row, origin.Part)
	if e.Weight > 1 {
		b.extra.set(row, int32(e.Weight-1))
		b.span.set(row, max(e.Until.Sub(e.Time).Microseconds(), 0))
	}
	b.id.setClean(row, e.ID)
	b.args.setClean(row, e.Args)
	b.session.setClean(row, e.Session)
	b.task.setClean(row, e.Task)
	if b.full() {
		w.Flush()
	}
}

func (c *texts) setClean(row int, text string) {
	if text != "" {
		c.set(row, clean(text))
	}
}

func (w *Writer) encode(detail *model.Detail) string {
	encoded, err := json.Marshal(detail)
	if err != nil {
		w.err = err
	}
	return secrets.Redact(string(encoded))
}

func appendTexts(key []byte, texts ...*string) []byte {
	for _, text := range texts {
		if n := len(*text); n == 0 {
			key = append(key, 0)
		} else {
			key = append(binary.AppendUvarint(key, uint64(n)), *text...)
		}
	}
	return key
}

func (w *Writer) actor(a *model.Actor) interned {
	fields := actorText(a)
	w.scratch = appendTexts(w.scratch[:0], fields[:]...)
	key := maphash.Bytes(cacheSeed, w.scratch)
	found, ok := w.actors[key]
	if !ok {
		found = interned{id: w.load.dict.actors.id(packActor(a)), identity: actorIdentity(a)}
		remember(w.actors, key, found)
	}
	return found
}

func (w *Writer) call(e *model.Event) interned {
	c := &e.Call
	fields := callText(c)
	w.scratch = append(w.scratch[:0], byte(c.Kind), byte(c.Status), byte(c.Status>>8), byte(c.Flags), byte(c.Flags>>8))
	w.scratch = appendTexts(appendTexts(w.scratch, fields[:]...), &e.Actor.Provider)
	key := maphash.Bytes(cacheSeed, w.scratch)
	found, ok := w.calls[key]
	if !ok {
		name := logName{strings.Clone(clean(e.Actor.Provider)), strings.Clone(clean(c.Org)), c.Log}
		if _, known := w.logs[name]; !known {
			w.logs[name] = int32(len(w.logs))
		}
		found = interned{id: w.load.dict.calls.id(packCall(c)), log: w.logs[name], identity: callIdentity(c)}
		remember(w.calls, key, found)
	}
	return found
}

func remember(cache map[uint64]interned, key uint64, value interned) {
	if len(cache) >= maxCached {
		clear(cache)
	}
	cache[key] = value
}

// cover notes that the event's log has something on its day.
func (w *Writer) cover(call interned, e *model.Event) {
	key, last := logDay{call.log, int32(e.Time.Unix() / int64(model.Day/time.Second))}, e.Time
	if e.Weight > 1 && e.Until.After(last) {
		last = e.Until
	}
	switch day := w.days[key]; {
	case day == nil:
		w.days[key] = &model.LogDay{First: e.Time, Last: last}
	case e.Time.Before(day.First):
		day.First = e.Time
	case last.After(day.Last):
		day.Last = last
	}
}

// Flush stages what the writer holds. Call it when the writer's last file is read.
func (w *Writer) Flush() {
	if w.batch.rows() > 0 && w.err == nil {
		w.err = w.load.stage(&w.batch)
	}
}

func (w *Writer) logDays() []model.LogDay {
	names := make([]logName, len(w.logs))
	for name, i := range w.logs {
		names[i] = name
	}
	days := make([]model.LogDay, 0, len(w.days))
	for key, day := range w.days {
		name := names[key.log]
		day.Provider, day.Org, day.Log = name.provider, name.org, name.log
		days = append(days, *day)
	}
	return days
}
