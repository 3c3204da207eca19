package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/gitbase"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/rules"
)

// change is a git change: the documents before it, and the paths that it touches.
type change struct {
	shelf
	base    *gitbase.Base
	touched []string
}

func readChange(ctx context.Context, paths []string, revision string) (*change, error) {
	dir := paths[0]
	for info, err := os.Stat(dir); (err != nil || !info.IsDir()) && dir != filepath.Dir(dir); info, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	base, err := gitbase.Open(ctx, dir, revision)
	if err != nil {
		return nil, err
	}
	c := &change{base: base}
	for _, p := range paths {
		under, err := base.Relative(p)
		if err != nil {
			return nil, err
		}
		below := func(name string) string { return strings.TrimPrefix(strings.TrimPrefix(name+"/", under+"/"), "./") }
		files, err := base.Files(ctx, under, func(name string, size int64) bool { return mayBeDocument(strings.TrimSuffix(below(name), "/"), size) })
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			c.read(ingest.File{
				Path: path.Join(filepath.ToSlash(p), below(name)), Size: int64(len(files[name])),
				Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files[name])), nil },
			}, false)
		}
	}
	c.touched, err = base.Changed(ctx)
	return c, err
}

// markOld makes open the findings that were there before the change, with all that they cite.
func (c *change) markOld(findings []*model.Finding, in analyze.Input, renamed map[string]string) {
	in.Documents, in.Declarations = c.documents, nil
	earlier := map[string]*model.Finding{}
	for _, f := range rules.Run(analyze.Documents(in)).Findings {
		earlier[f.ID] = f
	}
	for _, f := range findings {
		old := earlier[f.ID]
		if name, ok := renamed[f.Task]; ok {
			old = earlier[model.FindingID(f.Rule, model.Subject{Parts: []string{name}})]
		}
		if old != nil && !slices.ContainsFunc(f.Evidence, func(e model.Evidence) bool {
			return !slices.ContainsFunc(old.Evidence, func(known model.Evidence) bool { return known.What == e.What })
		}) {
			f.Status = model.Open
		}
	}
}

// unwatched finds the registers that the change leaves alone although it touches what they watch.
func (c *change) unwatched(tasks []*analyze.Task) []*model.Finding {
	var findings []*model.Finding
	for _, t := range tasks {
		if own, err := c.base.Relative(t.File); len(t.Watch) == 0 || err == nil && slices.Contains(c.touched, own) {
			continue
		}
		watched := slices.DeleteFunc(slices.Clone(c.touched), func(name string) bool {
			return !slices.ContainsFunc(t.Watch, func(pattern string) bool {
				pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
				return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
			})
		})
		if len(watched) == 0 {
			continue
		}
		what := fmt.Sprintf("the change touches %s, which it watches, and leaves it untouched", model.List(watched))
		f := &model.Finding{
			Rule: "register-lint", Category: model.ScopeCreep, Severity: model.Low, Confidence: model.Sure, Status: model.New,
			Provider: t.Plan().Provider.Traits().Name, Task: t.Task, Owner: t.Owner, Count: int64(len(watched)),
			Summary:  fmt.Sprintf("For the register of %q, %s.", t.Task, what),
			Fix:      "Check whether the agent's calls changed, and update the register; if they did not, say so in a comment there.",
			Evidence: []model.Evidence{t.Evidence(t.Line, what)}, Subject: model.Subject{Parts: []string{t.Task, "watch"}},
		}
		f.ID, findings = model.FindingID(f.Rule, f.Subject), append(findings, f)
	}
	return findings
}
