package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/fixtures/a2agen"
	"github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/fixtures/gitlabgen"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

//go:embed github.sql
var githubBaseline string

const million = 1_000_000

var suites = []struct {
	name string
	run  func(*bench) error
}{
	{"github", (*bench).small},
	{"large", (*bench).large},
	{"formats", (*bench).formats},
	{"shapes", (*bench).shapes},
	{"huge", func(b *bench) error { return b.githubFirst(50*million, false) }},
}

// bulk writes a workspace of some number of events in some number of files.
type bulk func(dir string, seed uint64, events, files int, end time.Time) error

// githubBulk plants no case, since those bring other providers' logs, which the baseline does not read.
func githubBulk(dir string, seed uint64, events, files int, end time.Time) error {
	_, err := fixtures.Generate(dir, fixtures.Spec{Seed: seed, End: end, Events: events, Files: files, Tokens: 2000, Registers: 200, Cases: []fixtures.Case{}})
	return err
}

// githubFiles is one file for each day of the generator's logs.
const githubFiles = 88

func (b *bench) github(events int) (string, error) {
	return b.workspace(fmt.Sprintf("github-%d-%d", events, githubFiles), func(dir string) error { return githubBulk(dir, 1, events, githubFiles, end) })
}

func (b *bench) githubFirst(events int, withBaseline bool) error {
	dir, err := b.github(events)
	if err != nil {
		return err
	}
	steps := []step{b.first(dir)}
	if withBaseline {
		steps = append(steps, b.baseline(dir, githubBaseline))
	}
	if _, err := b.row(fmt.Sprintf("first run, %dM GitHub events", events/million), steps...); err != nil {
		return err
	}
	info, err := os.Stat(pipeline.StorePath(dir))
	if err == nil {
		fmt.Printf("  the store takes %.1f bytes an event\n", float64(info.Size())/float64(events))
	}
	return err
}

func (b *bench) small() error {
	if err := b.githubFirst(million, true); err != nil {
		return err
	}
	dir, err := b.workspace("planted", func(dir string) error {
		_, err := fixtures.Generate(dir, fixtures.Spec{Seed: 1, End: end, Events: million, Files: githubFiles, Tokens: 2000, Registers: 200})
		return err
	})
	if err == nil {
		_, err = b.row("the same, and every provider's faults", b.first(dir), b.baseline(dir, githubBaseline))
	}
	return err
}

// large times the nights that follow a first run on 10M events, and every command on its store.
func (b *bench) large() error {
	if err := b.githubFirst(10*million, true); err != nil {
		return err
	}
	dir, _ := b.github(10 * million) // It was just made.
	register := filepath.Join(dir, "registers", "update-the-dependencies-of-storefront.yaml")
	original, err := os.ReadFile(register)
	if err != nil {
		return err
	}
	edits := 0
	edit := func() error {
		edits++
		return os.WriteFile(register, fmt.Appendf(slices.Clip(original), "  - DELETE /repos/acme/storefront/contents/packages/lib-%d/**\n", edits), 0o600)
	}
	defer func() { _ = os.WriteFile(register, original, 0o600) }() // A later sitting only sees one more forbidden call.
	for _, r := range []struct {
		name string
		step step
	}{
		{"nothing new", b.again(dir)},
		{"one register changed", after(edit, b.again(dir))},
		{"explain a credential", b.command(dir, "explain", "storefront-updater")},
		{"suggest", b.command(dir, "suggest", "storefront-20-reviewer")},
		{"query, grouping every call", b.command(dir, "query", "SELECT resource, outcome, sum(count) FROM calls GROUP BY ALL")},
		{"check, 200 registers", b.command(dir, "check", "registers")},
	} {
		if _, err := b.row(r.name, r.step); err != nil {
			return err
		}
	}
	return b.oneMoreDay(dir)
}

// oneMoreDay holds back the last day's file, and times adding it: to all the others, and to an empty store.
func (b *bench) oneMoreDay(dir string) (err error) {
	files, _ := filepath.Glob(filepath.Join(dir, "logs", "github", "*", "*", "*", "*", "*", "*.gz")) // The pattern is sound.
	alone := filepath.Join(b.data, "one-day")
	day, held := files[len(files)-1], filepath.Join(alone, "day.json.log.gz")
	if err := errors.Join(os.RemoveAll(alone), os.MkdirAll(alone, 0o700), os.Link(day, held)); err != nil {
		return err
	}
	if _, err := b.row("one day alone, in an empty store", b.first(alone)); err != nil {
		return err
	}
	if err := os.Remove(day); err != nil {
		return err
	}
	_, err = b.first(dir)()
	state, saved := filepath.Join(dir, pipeline.StateDir), filepath.Join(alone, "saved")
	if err = errors.Join(err, os.Link(held, day), os.CopyFS(saved, os.DirFS(state))); err != nil {
		return err
	}
	_, err = b.row("one more day on top of the rest", after(func() error {
		err := errors.Join(os.RemoveAll(state), os.CopyFS(state, os.DirFS(saved)))
		syscall.Sync() // Or the run would pay for writing out the copy.
		return err
	}, b.again(dir)))
	return errors.Join(err, os.RemoveAll(alone))
}

func (b *bench) formats() error {
	for _, f := range []struct {
		name     string
		write    bulk
		baseline string
	}{
		{"github", githubBulk, githubBaseline},
		{"gitlab", gitlabgen.WriteBulk, gitlabgen.Baseline},
		{"cloudtrail", awsgen.WriteBulk, awsgen.Baseline},
		{"a2a", a2agen.WriteBulk, a2agen.Baseline},
		{"agentgateway", a2agen.WriteAgentgatewayBulk, a2agen.AgentgatewayBaseline},
		{"kong", a2agen.WriteKongBulk, a2agen.KongBaseline},
	} {
		for _, files := range []int{8, 10_000} {
			dir, err := b.workspace(fmt.Sprintf("%s-%d-%d", f.name, million, files), func(dir string) error { return f.write(dir, 2, million, files, end) })
			if err != nil {
				return err
			}
			if _, err := b.row(fmt.Sprintf("%s, 1M events in %d files", f.name, files), b.first(dir), b.baseline(dir, f.baseline)); err != nil {
				return err
			}
		}
	}
	return nil
}
