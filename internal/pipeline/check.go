package pipeline

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/history"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
	"github.com/scopedrift/scopedrift/rules"
)

// Checked is a finished check.
type Checked struct {
	Result
	// Added lists the tasks whose registers the change adds.
	Added []string
}

// Check lints the registers, policies and cards at or below the paths. With a base revision it also finds what the
// change since then widens, and only the findings that the change brings are new.
func Check(ctx context.Context, paths []string, base, version string) (*Checked, error) {
	var now shelf
	for _, p := range paths {
		if err := now.readPath(p, base != ""); err != nil {
			return nil, err
		}
	}
	in := analyze.Input{AsOf: time.Now().UTC(), Thresholds: model.DefaultThresholds(), Providers: Providers()}
	var before *change
	if base != "" {
		var err error
		if before, err = readChange(ctx, paths, base); err != nil {
			return nil, err
		}
		in.Declarations = analyze.Declare(before.documents, in.AsOf.Add(-time.Second))
	}
	if len(now.inputs)+len(in.Declarations) == 0 {
		return nil, fmt.Errorf("%w: no register, agent policy or agent card is in %s", ErrNoInput, strings.Join(paths, ", "))
	}

	in.Documents = now.documents
	access := analyze.Documents(in)
	results := rules.Run(access)
	for _, f := range results.Findings {
		f.Status = model.New
	}
	checked := &Checked{}
	if before != nil {
		before.markOld(results.Findings, in, access.Edits.Renamed)
		results.Findings, checked.Added = append(results.Findings, before.unwatched(access.Tasks)...), access.Edits.Added
	}
	history.Sort(results.Findings)
	checked.Report = &model.Report{
		Run: model.Run{AsOf: in.AsOf, Version: version}, Inputs: now.inputs, Coverage: results.Gaps, Findings: results.Findings, Rules: rules.Reference(),
	}
	checked.Degraded = slices.ContainsFunc(now.inputs, func(in model.Input) bool { return in.Status != model.Read })
	return checked, nil
}

// shelf gathers documents, and passes over logs and inventories.
type shelf struct {
	reader    *ingest.Reader
	inputs    []model.Input
	held      map[string]bool
	documents model.Documents
}

var (
	neverDocument = regexp.MustCompile(`(?i)\.(gz|zst|zip|xlsx|csv|tsv|log|jsonl|ndjson|duckdb)(\.\d+)?$|(^|/)(\.[^/.][^/]*|node_modules|vendor)(/|$)`)
	cardName      = regexp.MustCompile(`(?i)(card|agent)[^/]*\.json$`)
)

// mayBeDocument spares a check the opening of logs and of other people's code. Its path is below the one checked.
func mayBeDocument(name string, size int64) bool {
	return size <= yamldoc.MaxBytes && !neverDocument.MatchString(name) && !slices.Contains(config.FileNames, path.Base(name))
}

func (s *shelf) readPath(root string, mayBeGone bool) error {
	info, err := os.Stat(root)
	switch {
	case os.IsNotExist(err) && mayBeGone:
	case err != nil:
		return err
	case !info.IsDir():
		s.read(ingest.LocalFile(filepath.ToSlash(filepath.Clean(root)), root, info), !slices.Contains(config.FileNames, info.Name()))
	default:
		for _, file := range ingest.Discover(root, func(name string) bool { return name == "reports" || !mayBeDocument(name, 0) }) {
			if file.Path = path.Join(filepath.ToSlash(root), file.Path); file.Size <= yamldoc.MaxBytes {
				s.read(file, false)
			}
		}
	}
	return nil
}

// read accounts for a file if it is a document, looks like a broken one, or was named.
func (s *shelf) read(file ingest.File, named bool) {
	if s.held[file.Path] {
		return
	}
	if s.reader == nil {
		s.held = map[string]bool{}
		s.reader = ingest.NewReader(ingest.Options{Formats: a2a.Formats(), Providers: Providers()}, nil)
	}
	in, contents := s.reader.Read(file, 0)
	broken := in.Status == model.Unreadable && (in.SHA256 == "" && ingest.IsYAML(in.Path) || in.Rejected > 0 && cardName.MatchString(in.Path))
	if in.Class != model.ClassDocument && !broken && !named || in.Format == ingest.FormatReview {
		return
	}
	if in.Class != model.ClassDocument {
		if in.Class, in.Status = model.ClassDocument, model.Unreadable; len(in.Problems) == 0 || !broken && in.Rejected == 0 {
			in.Reason, in.Problems = "not a register, an agent policy or an agent card", []string{}
			in.Problem(0, in.Reason)
		}
		contents.Broken = append(contents.Broken, model.BrokenRegister{File: in.Path})
	}
	s.inputs, s.held[in.Path] = append(s.inputs, in), true
	s.documents.Add(contents.Documents)
}
