package probe

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/scopedrift/scopedrift/internal/model"
)

const folder = "probes"

func (p *Plan) save() error {
	r := &p.record
	r.Ended = time.Now().UTC()
	r.File = filepath.Join(p.options.Dir, folder, r.Started.Format("20060102T150405Z")+"-"+r.ID+".json")
	text, err := json.MarshalIndent(r, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(r.File), 0o700)
	}
	if err == nil {
		err = maybe.WriteFile(r.File, append(text, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("saving the result: %w; name a writable workspace with --dir", err)
	}
	return nil
}

// saved returns a workspace's records, the latest first. A damaged one is for the run command to report.
func saved(dir string) []model.Probe {
	entries, _ := os.ReadDir(filepath.Join(dir, folder)) // With no folder there are no records.
	var records []model.Probe
	for _, entry := range entries {
		var record model.Probe
		text, err := os.ReadFile(filepath.Join(dir, folder, entry.Name()))
		if err == nil && json.Unmarshal(text, &record) == nil && record.Validate() == nil {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b model.Probe) int { return b.Started.Compare(a.Started) })
	return records
}

// fingerprint tells one token from another. It is short, slow and salted, so that it is of little use in guessing one.
func fingerprint(token, salt string) string {
	key, _ := pbkdf2.Key(sha256.New, token, []byte(salt), 4096, 16) // It fails only for an unsupported length.
	return hex.EncodeToString(key[:4])
}
