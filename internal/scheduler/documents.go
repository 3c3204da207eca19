package scheduler

import (
	"crypto/sha256"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

// sniffBytes is how much of a file is read to tell whether it is a document.
const sniffBytes = 512 << 10

var (
	// bulky are the extensions of files that a workspace may hold by the hundred thousand, and nobody edits.
	bulky = []string{".gz", ".zst", ".xlsx"}
	// usual are those under which a broken document counts too. Under another it may be a log that looks like one,
	// whose every new line would start a run.
	usual = []string{".yaml", ".yml", ".json"}
)

// isDocument reports whether a file is a register, an agent policy or an agent card, as a run would see it.
func isDocument(reader *ingest.Reader, file ingest.File) bool {
	extension := strings.ToLower(path.Ext(file.Path))
	if slices.Contains(bulky, extension) {
		return false
	}
	open := file.Open
	file.Open = func() (io.ReadCloser, error) {
		source, err := open()
		return struct {
			io.Reader
			io.Closer
		}{io.LimitReader(source, sniffBytes), source}, err
	}
	in, _ := reader.Read(file, 0)
	return in.Class == model.ClassDocument && (in.Loaded > 0 || slices.Contains(usual, extension))
}

// newDocumentReader knows no log's format, so it gives up on a log early and needs nowhere to put events.
func newDocumentReader() *ingest.Reader {
	return ingest.NewReader(ingest.Options{Formats: a2a.Formats()}, nil)
}

// stamp tells, without reading a file, that it has not been written to.
type stamp struct{ size, modified int64 }

func stampOf(location string) stamp {
	info, err := os.Stat(location)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// version is a document as it was at one time. Its hash is zero for a file that cannot be read.
type version struct {
	stamp
	hash [sha256.Size]byte
}

func versionOf(location string) version {
	v := version{stamp: stampOf(location)}
	file, err := os.Open(location)
	if err != nil {
		return v
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, yamldoc.MaxBytes+1)); err != nil {
		return v
	}
	hash.Sum(v.hash[:0])
	return v
}

// documents holds, by location, the files whose change starts a run.
type documents map[string]version

// changedSince lists the files that were added, removed or given other content.
func (d documents) changedSince(earlier documents) []string {
	var changed []string
	for _, side := range []documents{d, earlier} {
		for location := range side {
			if d[location].hash != earlier[location].hash {
				changed = append(changed, location)
			}
		}
	}
	return model.Set(changed)
}

// forgetWritten makes the files that were written since they were noted count as changed, even if they are back to
// the same content: a run may have read them in between.
func (d documents) forgetWritten() {
	for location, v := range d {
		if stampOf(location) != v.stamp {
			d[location] = version{hash: [sha256.Size]byte{1}}
		}
	}
}
