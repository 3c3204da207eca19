package store

import (
	"context"
	"database/sql/driver"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

const (
	separator = "\x1f"
	// maxText bounds a stored string. Servers refuse longer request lines.
	maxText = 16 << 10
)

// actorText and callText give the order in which text fields are packed, after a call's kind, status and
// flags. The order is stored: add to the end.
func actorText(a *model.Actor) [9]*string {
	return [...]*string{&a.Provider, &a.Instance, &a.Type, &a.ID, &a.Alias, &a.Name, &a.Principal, &a.Tenant, &a.Scopes}
}

func callText(c *model.Call) [16]*string {
	return [...]*string{
		(*string)(&c.Log), &c.Org, &c.Method, &c.Route, &c.Action, &c.Resource, &c.OrgID, &c.ResourceID, &c.ResourceTenant,
		&c.Permission, (*string)(&c.Outcome), &c.Error, &c.Operation, &c.Skill, &c.TaskState, &c.Probe,
	}
}

// clean makes text fit to store: bounded, valid UTF-8 and free of secrets.
func clean(text string) string {
	if text = secrets.Redact(text); len(text) > maxText {
		// Both ends stay, so that padding cannot hide what a path ends in.
		text = text[:maxText/2] + "…" + text[len(text)-maxText/2:]
	}
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func pack(fields []*string, lead ...string) string {
	parts := append(make([]string, 0, 24), lead...)
	for _, field := range fields {
		if *field == "" {
			parts = append(parts, "")
		} else {
			parts = append(parts, strings.ReplaceAll(clean(*field), separator, "\uFFFD"))
		}
	}
	return strings.Join(parts, separator)
}

func unpack(packed string, fields ...*string) {
	for _, field := range fields {
		*field, packed, _ = strings.Cut(packed, separator)
	}
}

func packActor(a *model.Actor) string {
	fields := actorText(a)
	return pack(fields[:])
}

func packCall(c *model.Call) string {
	fields := callText(c)
	return pack(fields[:], strconv.Itoa(int(c.Kind)), strconv.Itoa(c.Status), strconv.Itoa(int(c.Flags)))
}

func unpackActor(packed string, a *model.Actor) {
	fields := actorText(a)
	unpack(packed, fields[:]...)
}

func unpackCall(packed string, c *model.Call) {
	var numbers [3]int
	for i := range numbers {
		var text string
		text, packed, _ = strings.Cut(packed, separator)
		numbers[i], _ = strconv.Atoi(text) // packCall wrote it.
	}
	c.Kind, c.Status, c.Flags = model.Kind(numbers[0]), numbers[1], model.Flags(numbers[2])
	fields := callText(c)
	unpack(packed, fields[:]...)
}

// actorIdentity and callIdentity hash what two deliveries of one event must share. They leave out what some
// exports omit, such as a token's hash beside its id.
func actorIdentity(a *model.Actor) uint64 {
	return hashAll(a.Provider, a.Instance, a.Label(), a.Principal, a.Tenant)
}

func callIdentity(c *model.Call) uint64 {
	return hashAll(c.Kind.String(), c.Org, c.Method, c.Route, c.Action, c.Resource, c.ResourceTenant, c.Permission,
		string(c.Outcome), strconv.Itoa(c.Status), c.Error, c.Operation, c.Skill, c.TaskState)
}

func hashAll(texts ...string) (sum uint64) {
	for _, text := range texts {
		sum = xxh3.HashStringSeed(text, sum+1)
	}
	return sum
}

// dictionary numbers distinct packed values from zero. It is safe for concurrent use.
type dictionary struct {
	table  string
	mu     sync.Mutex
	packed []string
	ids    map[string]int32
	// stored is how many of them the table holds.
	stored int
}

type dictionaries struct{ actors, calls dictionary }

func (s *Store) dictionaries(ctx context.Context) (*dictionaries, error) {
	if s.dict != nil {
		return s.dict, nil
	}
	dict := &dictionaries{actors: dictionary{table: "actor"}, calls: dictionary{table: "call"}}
	for _, d := range []*dictionary{&dict.actors, &dict.calls} {
		var packed string
		if err := s.each(ctx, "SELECT packed FROM "+d.table+" ORDER BY id", nil, []any{&packed}, func() error {
			d.packed = append(d.packed, packed)
			return nil
		}); err != nil {
			return nil, err
		}
		d.stored = len(d.packed)
	}
	s.dict = dict
	return dict, nil
}

func (d *dictionary) id(packed string) int32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ids == nil {
		d.ids = make(map[string]int32, len(d.packed))
		for id, known := range d.packed {
			d.ids[known] = int32(id)
		}
	}
	id, ok := d.ids[packed]
	if !ok {
		id = int32(len(d.packed))
		d.packed, d.ids[packed] = append(d.packed, packed), id
	}
	return id
}

func (d *dictionary) save(s *Store) error {
	id := int32(d.stored) - 1
	err := appendRows(s, d.table, d.packed[d.stored:], func(packed *string) []driver.Value {
		id++
		return []driver.Value{id, *packed}
	})
	d.stored, d.ids = len(d.packed), nil
	return err
}
