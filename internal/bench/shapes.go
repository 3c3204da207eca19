package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/model"
)

// shape writes a workspace that strains one dimension, at some size.
type shape struct {
	name  string
	size  int
	write func(dir string, n int) error
}

func github(spec func(n int) fixtures.Spec) func(string, int) error {
	return func(dir string, n int) error {
		s := spec(n)
		s.Seed, s.End = 3, end
		_, err := fixtures.Generate(dir, s)
		return err
	}
}

// lines writes a file of n records, after a header, spread over the 80 days before the end.
func lines(dir, name, header string, n int, record func(w io.Writer, i int, at string)) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	fmt.Fprint(w, header)
	for i := range n {
		record(w, i, end.Add(-80*model.Day/time.Duration(n)*time.Duration(n-i)).Format(time.RFC3339Nano))
	}
	return errors.Join(w.Flush(), file.Close())
}

const shopRegister = "task: sell\ncredentials: [key-1]\ncalls: [{method: GET, path: /pages/**, permission: 'pages:read', purpose: read}]\n"

// word spells a number in letters, which no folding takes for an id.
func word(n int) string {
	letters := fmt.Append(nil, n)
	for i := range letters {
		letters[i] += 'a' - '0'
	}
	return string(letters)
}

var shapes = []shape{
	{"GitHub events in one file", million, github(func(n int) fixtures.Spec { return fixtures.Spec{Events: n, Files: 1, Tokens: 2000, Registers: 200} })},
	{"tokens, in 4 snapshots", 50_000, github(func(n int) fixtures.Spec { return fixtures.Spec{Events: 8 * n, Files: 88, Tokens: n, Registers: 200} })},
	{"registers", 2000, github(func(n int) fixtures.Spec { return fixtures.Spec{Events: 500 * n, Files: 88, Tokens: n, Registers: n} })},
	{"neutral events as CSV", million, func(dir string, n int) error {
		return lines(dir, "events.csv", "time,provider,id,credential,method,path,status,permission\n", n, func(w io.Writer, i int, at string) {
			fmt.Fprintf(w, "%s,shop,e%d,key-%d,GET,/orders/%d,200,orders:read\n", at, i, i%2000, i)
		})
	}},
	{"distinct paths with no id to fold", million, func(dir string, n int) error {
		return errors.Join(lines(dir, "register.yaml", shopRegister, 0, nil), lines(dir, "events.jsonl", "", n, func(w io.Writer, i int, at string) {
			fmt.Fprintf(w, `{"time":%q,"provider":"shop","credential":"key-%d","method":"GET","path":"/pages/%s","status":200}`+"\n", at, i%10, word(i))
		}))
	}},
	{"sessions of one credential", million, func(dir string, n int) error {
		return errors.Join(lines(dir, "register.yaml", shopRegister, 0, nil), lines(dir, "events.jsonl", "", n, func(w io.Writer, i int, at string) {
			fmt.Fprintf(w, `{"time":%q,"provider":"shop","credential":"key-1","session":"s-%d","method":"GET","path":"/pages/%[2]d","status":200}`+"\n", at, i)
		}))
	}},
	{"short-lived credentials, each issued", million, func(dir string, n int) error {
		return lines(dir, "events.jsonl", "", n, func(w io.Writer, i int, at string) {
			fmt.Fprintf(w, `{"time":%q,"provider":"shop","kind":"issued","credential":"at-%d","parent":"rt-%d","expires_at":%[1]q}`+"\n"+
				`{"time":%[1]q,"provider":"shop","credential":"at-%[2]d","method":"GET","path":"/pages/1","status":200}`+"\n", at, i, i%100)
		})
	}},
	{"findings", 50_000, func(dir string, n int) error {
		return errors.Join(lines(dir, "register.yaml", shopRegister, 0, nil), lines(dir, "events.jsonl", "", n, func(w io.Writer, i int, at string) {
			fmt.Fprintf(w, `{"time":%q,"provider":"shop","credential":"key-1","method":"POST","path":"/%s/run","status":200}`+"\n", at, word(i))
		}))
	}},
}

// shapes times each shape at a quarter of its size and at all of it, to show how its cost grows.
func (b *bench) shapes() error {
	for i, s := range shapes {
		for _, n := range []int{s.size / 4, s.size} {
			dir, err := b.workspace(fmt.Sprintf("shape-%d-%d", i, n), func(dir string) error { return s.write(dir, n) })
			if err != nil {
				return err
			}
			if _, err := b.row(model.Number(n)+" "+s.name, b.first(dir)); err != nil {
				return err
			}
		}
	}
	return nil
}
