package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"slices"

	"github.com/scopedrift/scopedrift/internal/model"
)

// encode writes one of the model's types, all of which have a JSON form.
func encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (s *Store) saveInventories(ctx context.Context, entries []Entry) error {
	type page struct {
		*model.Page
		id, input int32
	}
	type token struct {
		*model.Token
		page int32
	}
	type owner struct {
		model.TaskOwner
		input int32
	}
	var (
		pages  []page
		tokens []token
		owners []owner
		names  []model.Name
		id     int32
	)
	if err := s.conn.QueryRowContext(ctx, "SELECT coalesce(max(id), 0) FROM page").Scan(&id); err != nil {
		return err
	}
	for _, e := range entries {
		for i := range e.Contents.Pages {
			id++
			p := &e.Contents.Pages[i]
			pages = append(pages, page{p, id, e.Input.ID})
			for j := range p.Tokens {
				tokens = append(tokens, token{&p.Tokens[j], id})
			}
		}
		for _, o := range e.Contents.Owners {
			owners = append(owners, owner{o, e.Input.ID})
		}
		names = append(names, e.Contents.Names...)
	}
	known, err := s.Names(ctx)
	if err != nil {
		return err
	}
	seen := map[model.Name]bool{}
	for _, name := range known {
		seen[name] = true
	}
	names = slices.DeleteFunc(names, func(name model.Name) bool {
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
	return errors.Join(
		appendRows(s, "page", pages, func(p *page) []driver.Value {
			return []driver.Value{p.id, p.input, encode(p.Listing), micros(p.Taken.Time), string(p.Taken.Precision), string(p.Completeness), int32(len(p.Tokens))}
		}),
		appendRows(s, "token", tokens, func(t *token) []driver.Value {
			var lastUsed driver.Value
			if t.LastUsed.Known {
				lastUsed = micros(t.LastUsed.At)
			}
			return []driver.Value{t.page, t.Record, encode(t.Token), lastUsed}
		}),
		appendRows(s, "owner", owners, func(o *owner) []driver.Value {
			return []driver.Value{o.input, o.Provider, o.Task, o.Principal, o.Tenant}
		}),
		appendRows(s, "name", names, func(n *model.Name) []driver.Value { return []driver.Value{n.Provider, n.ID, n.Name} }),
	)
}

// Names lists the names that inventories gave for ids, in the order they were first read.
func (s *Store) Names(ctx context.Context) ([]model.Name, error) {
	var names []model.Name
	var n model.Name
	err := s.each(ctx, "FROM name ORDER BY rowid", nil, []any{&n.Provider, &n.ID, &n.Name}, func() error {
		names = append(names, n)
		return nil
	})
	return names, err
}

// Pages lists every inventory page, in the order they were read.
func (s *Store) Pages(ctx context.Context) ([]model.StoredPage, error) {
	var (
		pages   []model.StoredPage
		p       model.StoredPage
		listing []byte
		taken   int64
	)
	err := s.each(ctx, "SELECT page.id, path, listing, taken, precision, completeness, rows FROM page JOIN ledger ON ledger.id = input ORDER BY page.id", nil,
		[]any{&p.ID, &p.Path, &listing, &taken, (*string)(&p.Taken.Precision), (*string)(&p.Completeness), &p.Rows}, func() error {
			p.Listing, p.Taken.Time = model.Listing{}, fromMicros(taken)
			err := json.Unmarshal(listing, &p.Listing)
			pages = append(pages, p)
			return err
		})
	return pages, err
}

// Tokens lists the distinct rows of the given pages. A row that never changes is decoded once, however many
// snapshots hold it.
func (s *Store) Tokens(ctx context.Context, pages []int32) ([]model.StoredToken, error) {
	if len(pages) == 0 {
		return nil, nil
	}
	var (
		tokens         []model.StoredToken
		state, onPages []byte
		record         int64
		lastUsed       sql.NullInt64
	)
	err := s.each(ctx, `SELECT state, '[' || string_agg(page, ',') || ']', arg_max(record, page), max(last_used)
		FROM token WHERE page IN (SELECT unnest(?)) GROUP BY state ORDER BY state`, []any{pages},
		[]any{&state, &onPages, &record, &lastUsed}, func() error {
			t := model.StoredToken{Record: record}
			err := errors.Join(json.Unmarshal(state, &t.Token), json.Unmarshal(onPages, &t.Pages))
			t.Token.LastUsed = model.Moment{Known: lastUsed.Valid, At: fromMicros(lastUsed.Int64)}
			tokens = append(tokens, t)
			return err
		})
	return tokens, err
}
