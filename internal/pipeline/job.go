package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
)

// job is a file that may have something new.
type job struct {
	file ingest.File
	id   int32
	// earlier is the ledger's row for its path, or for the path that it was renamed from.
	earlier *model.Input
	// unchanged: its bytes are those of earlier. continues: they begin with them.
	unchanged, continues bool
	// gone: it was only remembered, and has turned out to be there no longer.
	gone bool
	// failure is what kept its bytes or rows from arriving.
	failure error

	input    model.Input
	contents model.Contents
}

// outdated reports whether a file must be read again although it has not changed.
func (g *ingestion) outdated(in *model.Input) bool {
	return in.Status == model.Unreadable || in.Recipe != g.recipes[in.Format] || g.options.Horizon.Before(in.Horizon) || g.lacksFields(in)
}

// lacksFields reports whether a register names a request field that was not kept from a log.
func (g *ingestion) lacksFields(in *model.Input) bool {
	return in.Class == model.ClassLog && len(in.Fields) > 0 && !slices.Equal(in.Fields, g.options.Fields)
}

// hashOf returns the SHA-256 of a file's first bytes, or "" if they cannot be read.
func hashOf(file ingest.File, bytes int64) string {
	source, err := file.Open()
	if err != nil {
		return ""
	}
	defer source.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, source, bytes); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// read runs in a worker. Hashing is far cheaper than reading, so a file that was only touched or renamed is
// recognised first.
func (g *ingestion) read(ctx context.Context, j *job, reader *ingest.Reader) {
	file := j.file
	if candidates := g.vanished[file.Size]; j.earlier == nil && len(candidates) > 0 && !file.Replaces {
		hash := hashOf(file, file.Size)
		if i := slices.IndexFunc(candidates, func(in *model.Input) bool { return in.SHA256 == hash && !g.outdated(in) }); hash != "" && i >= 0 {
			j.earlier, j.unchanged = candidates[i], true
			return
		}
	}
	if old := j.earlier; old != nil && old.SHA256 != "" && old.Size <= file.Size && !file.Replaces {
		j.continues = hashOf(file, old.Size) == old.SHA256
		if j.unchanged = j.continues && old.Size == file.Size; j.unchanged && !g.outdated(old) {
			return
		}
	}
	if old := j.earlier; old != nil && old.Class == model.ClassLog && (j.continues || file.Replaces) {
		j.id = old.ID
	}
	j.input, j.contents = reader.Read(j.watched(ctx), j.id)
	if j.gone = g.remembered[file.Path] && errors.Is(j.failure, fs.ErrNotExist); j.gone {
		j.failure = nil
	}
}

// watched is the job's file, made to stop with the run and to note why it could not be fetched.
func (j *job) watched(ctx context.Context) ingest.File {
	file := j.file
	file.Open = func() (io.ReadCloser, error) {
		source, err := j.file.Open()
		j.failure = err
		return interruptible{source, ctx}, err
	}
	if rows := file.Rows; rows != nil {
		file.Rows = &ingest.Rows{Format: rows.Format, All: func(yield func(ingest.Row, error) bool) {
			for row, err := range rows.All {
				if j.failure = cmp.Or(err, ctx.Err()); !yield(row, j.failure) {
					return
				}
			}
		}}
	}
	return file
}

// interruptible ends the reading of a long file when the run is cancelled.
type interruptible struct {
	io.ReadCloser
	ctx context.Context
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.ReadCloser.Read(p)
}

// settle accounts for a job, and returns its change to the store if it has one.
func (g *ingestion) settle(j *job, renamed map[int32]bool) (store.Entry, bool) {
	in, old := &j.input, j.earlier
	if j.gone {
		g.accounts[j.file.Path], g.gone[j.file.Path] = old, true
		return store.Entry{}, false
	}
	g.accounts[j.file.Path] = in
	if in.Status == "" {
		*in = *old
		in.Path, in.Modified = j.file.Path, j.file.Modified
		if old.Path != in.Path && renamed[old.ID] {
			in.ID, in.Loaded, in.Duplicate = j.id, 0, old.Loaded+old.Duplicate // A second copy of it.
		} else if old.Path != in.Path {
			renamed[old.ID] = true
			delete(g.ledger.Current, old.Path)
		}
		return store.Entry{Input: in}, true
	}

	if known := j.continues && in.Status != model.Unreadable && (in.LastRejected < old.Records || j.unchanged); !known || in.Rejected == 0 && !j.unchanged {
		g.degraded = g.degraded || in.Rejected > 0 || in.Status == model.Unreadable
		for _, problem := range in.Problems {
			g.warn(problem)
		}
	}
	g.documents.Add(j.contents.Documents)
	if in.Status == model.Unreadable && in.Class == "" {
		g.documents.Broken = append(g.documents.Broken, model.BrokenRegister{File: in.Path}) // It may have been one.
	}
	if in.Class == model.ClassDocument || in.Status == model.Unreadable && in.Loaded == 0 {
		return store.Entry{}, false
	}
	if in.Format == "" {
		in.Recipe = g.recipes[""]
	}

	entry := store.Entry{Input: in, Contents: j.contents}
	if old != nil && old.ID == in.ID {
		entry.Replace = j.file.Replaces || old.Recipe != in.Recipe
		if entry.Backfill = g.lacksFields(old); !entry.Replace {
			entry.Earlier = old.Loaded
		}
	}
	first, seen := g.ledger.FirstSeen[in.SHA256]
	for i := range entry.Contents.Pages {
		switch taken := &entry.Contents.Pages[i].Taken; {
		case taken.Precision != model.Modified:
		case seen && (old == nil || j.unchanged):
			taken.Time = first // A copy is no fresher than the original.
		case taken.Time.After(g.started):
			taken.Time = g.started // Clocks differ, and a file is never from the future.
		}
	}
	return entry, true
}
