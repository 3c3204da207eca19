package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/history"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
	"github.com/scopedrift/scopedrift/reports/workbook"
)

// review is one run's import of what reviewers saved.
type review struct {
	*run
	history.Decisions
	// stored and filed count the journal's entries that the store and the plain file already hold.
	stored, filed int
	// settled holds, by name, the workbooks that have nothing left to import.
	settled map[string]store.Workbook
	// faulty holds those that were read and have problems.
	faulty   map[string]store.Workbook
	problems []model.ReviewProblem
}

// importDecisions reads the journal and every workbook that has changed. now is the time of the import.
func (r *run) importDecisions(ctx context.Context, now time.Time) (*review, []model.Edit, error) {
	held, err := r.db.Review(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the store: %w", err)
	}
	v := &review{run: r, stored: len(held.Journal), settled: map[string]store.Workbook{}, faulty: map[string]store.Workbook{}}
	v.Waivers, v.Renamed, v.Providers = r.Config.ModelWaivers(), held.Renamed, r.providers
	filed, err := r.readJournals()
	if err != nil {
		return nil, nil, err
	}
	v.Journal, v.filed = history.Merge(held.Journal, filed), len(filed)

	var rows []model.Edit
	for _, location := range v.listWorkbooks() {
		rows = append(rows, v.readWorkbook(location, held.Workbooks)...)
	}
	edits := history.Import(v.Journal, rows, now)
	v.dropOvertaken(slices.Concat(v.Journal, edits))
	for _, problem := range v.problems {
		r.warn(problem.String())
	}
	return v, edits, nil
}

// locate gives the place of an input, whose path is relative to the workspace unless it lies elsewhere.
func (r *run) locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.Dir, filepath.FromSlash(name))
}

// nameOf is what reports and the store call a file.
func (r *run) nameOf(location string) string {
	name, _ := below(r.Dir, location)
	return strings.ToValidUTF8(filepath.ToSlash(name), "\uFFFD")
}

// below gives a location relative to a folder if it lies inside, and else its full path.
func below(folder, location string) (string, bool) {
	root, _ := filepath.Abs(folder) // They fail only without a working directory, and then no file was found.
	full, _ := filepath.Abs(location)
	if relative, err := filepath.Rel(root, full); err == nil && filepath.IsLocal(relative) {
		return relative, true
	}
	return full, false
}

func (r *run) inputsOf(format string) []string {
	var locations []string
	for _, in := range r.inputs {
		if in.Format == format {
			locations = append(locations, r.locate(in.Path))
		}
	}
	return locations
}

// journalPlaces are where the plain file of decisions is kept: in the workspace, unless that is read-only.
func (r *run) journalPlaces() []string {
	return []string{filepath.Join(r.Dir, history.JournalFile), filepath.Join(r.Out, history.JournalFile)}
}

func (r *run) readJournals() ([]model.Edit, error) {
	var journal []model.Edit
	for _, location := range model.Set(append(r.journalPlaces(), r.inputsOf(ingest.FormatDecisions)...)) {
		text, err := readText(location)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		var edits []model.Edit
		if err == nil {
			edits, err = history.ReadJournal(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w; mend the file, or remove it to have it written again from the store", location, err)
		}
		journal = history.Merge(journal, edits)
	}
	return journal, nil
}

func readText(location string) ([]byte, error) {
	raw, err := os.ReadFile(location)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(ingest.Text(bytes.NewReader(raw)))
}

// writeJournal brings the plain file up to date, in one step.
func (v *review) writeJournal() error {
	if len(v.Journal) == v.filed {
		return nil
	}
	var text bytes.Buffer
	if err := history.WriteJournal(&text, v.Journal); err != nil {
		return err
	}
	write := func(location string) error {
		dir := filepath.Dir(location)
		return cmp.Or(os.MkdirAll(dir, 0o700), renameio.WriteFile(location, text.Bytes(), 0o600, renameio.WithTempDir(dir)))
	}
	places := v.journalPlaces()
	err := write(places[0])
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		err = write(places[1])
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", history.JournalFile, err)
	}
	return nil
}

// listWorkbooks finds the workbooks among the inputs and in the report folders, which ingestion leaves out.
func (v *review) listWorkbooks() []string {
	locations := map[string]string{}
	add := func(location string) { locations[v.nameOf(location)] = location }
	for _, location := range v.inputsOf(ingest.FormatReview) {
		add(location)
	}
	for _, root := range model.Set([]string{filepath.Clean(v.Out), filepath.Join(v.Dir, "reports")}) {
		// A folder that holds the workspace itself holds much else besides reports.
		_, shared := below(root, v.Dir)
		for _, file := range ingest.Discover(root, func(name string) bool { return shared && !runFolder.MatchString(strings.Split(name, "/")[0]) }) {
			switch location := filepath.Join(root, file.Path); strings.ToLower(path.Ext(file.Path)) {
			case ".xlsx", ".xlsm", ".ods", ".fods", ".xls", ".xlsb", ".numbers":
				add(location)
			case ".csv", ".tsv", ".txt":
				if name := path.Base(file.Path); strings.HasPrefix(name, "review") && path.Ext(name) == ".csv" || isReviewCSV(location) {
					add(location)
				}
			}
		}
	}
	var sorted []string
	for _, name := range slices.Sorted(maps.Keys(locations)) {
		sorted = append(sorted, locations[name])
	}
	return sorted
}

func isReviewCSV(location string) bool {
	file, err := os.Open(location)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(ingest.Text(file), 64<<10)) // What could be read is enough to tell.
	return ingest.IsReviewCSV(head)
}

func stamp(name string, info fs.FileInfo) store.Workbook {
	return store.Workbook{Path: name, Size: info.Size(), Modified: info.ModTime().UTC().Truncate(time.Microsecond)}
}

func sameStamp(a, b store.Workbook) bool { return a.Size == b.Size && a.Modified.Equal(b.Modified) }

// readWorkbook returns a workbook's filled rows, unless it is as it was when last written or imported.
func (v *review) readWorkbook(location string, known map[string]store.Workbook) []model.Edit {
	name := v.nameOf(location)
	unreadable := func(err error) []model.Edit {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		v.problems, v.degraded = append(v.problems, model.ReviewProblem{File: name, Text: err.Error()}), true
		return nil
	}
	// The time is taken first, so that a save during the reading shows as a change to the next run.
	info, err := os.Stat(location)
	if err != nil {
		return unreadable(err)
	}
	now, before := stamp(name, info), known[name]
	if sameStamp(now, before) {
		v.settled[name] = before
		return nil
	}
	if now.Size > record.MaxWorkbookBytes {
		return unreadable(fmt.Errorf("it is over the limit of %d MiB: delete the sheets in which nothing was decided", record.MaxWorkbookBytes>>20))
	}
	data, err := os.ReadFile(location)
	if err != nil {
		return unreadable(err)
	}
	if now.SHA256 = fmt.Sprintf("%x", sha256.Sum256(data)); now.SHA256 == before.SHA256 {
		now.Untouched = before.Untouched
		v.settled[name] = now
		return nil
	}
	saved, err := workbook.Read(data)
	if err != nil && isReviewCSV(location) {
		err = ingest.ErrReviewAsCSV
	}
	if err != nil {
		return unreadable(err)
	}
	for _, problem := range saved.Problems {
		problem.File = name
		v.problems = append(v.problems, problem)
	}
	edited := slices.ContainsFunc(saved.Rows, func(e model.Edit) bool { return len(e.Changed) > 0 })
	if now.Untouched = saved.Untouched && !edited && len(saved.Problems) == 0; len(saved.Problems) == 0 {
		v.settled[name] = now
	} else {
		v.faulty[name] = now
	}
	if now.Untouched {
		return nil
	}
	for i := range saved.Rows {
		saved.Rows[i].Source, saved.Rows[i].SHA256 = name, now.SHA256
	}
	return saved.Rows
}

// add puts edits in the journal. For a row that does not say what its reviewer saw, the last run's facts stand in.
func (v *review) add(edits []model.Edit, earlier, found []*model.Finding, credentials []model.CredentialRow) {
	if slices.ContainsFunc(edits, func(e model.Edit) bool { return e.Facts == nil }) {
		facts := map[string]func() *model.Facts{}
		for _, f := range slices.Concat(found, earlier) {
			facts[f.ID] = f.Facts
		}
		for i := range credentials {
			facts[credentials[i].ID] = credentials[i].Facts
		}
		for i := range edits {
			e := &edits[i]
			if known := facts[cmp.Or(v.Renamed[e.ID], e.ID)]; e.Facts == nil && known != nil {
				e.Facts = known()
			}
		}
	}
	v.Journal = append(v.Journal, edits...)
}

func (v *review) imports() store.Imports {
	imports := store.Imports{Workbooks: slices.Collect(maps.Values(v.settled))}
	if len(v.Journal) != v.stored {
		imports.Journal = v.Journal
	}
	return imports
}

// gaps puts under coverage the workbooks that were not imported in full.
func (v *review) gaps() []model.Gap {
	var gaps []model.Gap
	for _, problem := range v.problems[:min(len(v.problems), model.MaxProblems)] {
		gaps = append(gaps, model.Gap{Rule: model.DecisionsGap, Reason: "not imported: " + problem.String()})
	}
	if more := len(v.problems) - len(gaps); more > 0 {
		gaps = append(gaps, model.Gap{Rule: model.DecisionsGap, Reason: "not imported: " + model.Count(more, "more row") + ", which the Sign-off sheet lists"})
	}
	return gaps
}
