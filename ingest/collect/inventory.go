package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"
)

const (
	maxPasses        = 3
	withheldForSSO   = "GitHub withheld results; authorize the token for the organization's single sign-on"
	shiftedWhileRead = "the list kept changing while it was read, or is not as long as the server says"
)

// listing is one pass over a list.
type listing struct {
	began time.Time
	items []json.RawMessage
	ids   map[string]bool
	pages int
	doubt string // why items may be missing, though no request failed
}

// readListing reads a whole list. With an error it returns the items that came before it.
//
// Pages are cut by offset, so when an item goes during the read, a live one slides back onto a page already read and
// nothing in the replies shows it. A list of several pages is therefore trusted only once a further pass has lost none
// of the items of the pass before.
func (a api) readListing(ctx context.Context, l list, idKey string) (listing, error) {
	var previous listing
	for pass := 1; ; pass++ {
		current, err := a.readOnce(ctx, l, idKey)
		if err != nil {
			if len(previous.items) > len(current.items) {
				current = previous
			}
			return current, err
		}
		if current.pages > 1 && (pass == 1 || !current.holdsAllOf(previous)) {
			current.doubt = cmp.Or(current.doubt, shiftedWhileRead)
		}
		if current.doubt != shiftedWhileRead || pass == maxPasses {
			return current, nil
		}
		previous = current
	}
}

func (a api) readOnce(ctx context.Context, l list, idKey string) (listing, error) {
	got := listing{began: a.Now(), ids: map[string]bool{}}
	total := -1
	err := a.walk(ctx, l, func(p page) error {
		got.pages++
		total = p.total
		if p.withheld {
			got.doubt = withheldForSSO
		}
		for _, item := range p.items {
			id := cmp.Or(string(field[json.Number](item, idKey)), string(item))
			if got.ids[id] {
				got.doubt = cmp.Or(got.doubt, shiftedWhileRead)
				continue
			}
			got.ids[id] = true
			got.items = append(got.items, item)
		}
		return nil
	})
	if total >= 0 && total != len(got.items) {
		got.doubt = cmp.Or(got.doubt, shiftedWhileRead)
	}
	return got, err
}

func (l listing) holdsAllOf(other listing) bool {
	for id := range other.ids {
		if !l.ids[id] {
			return false
		}
	}
	return true
}

// snapshotHeader is the first line of an inventory file.
type snapshotHeader struct {
	Snapshot snapshot `json:"scopedrift_snapshot"`
}

type snapshot struct {
	Provider string `json:"provider"`
	Instance string `json:"instance"`
	Tenant   string `json:"tenant"`
	Listing  string `json:"listing"`
	TakenAt  string `json:"taken_at"`
	// Complete lets the analyzer conclude that a token which is not listed is gone.
	Complete bool `json:"complete"`
}

// fetchInventory publishes a list as a snapshot. amend, if given, may add to the items or cast doubt on the listing.
// A list that breaks off is published as incomplete, since what it does show is still true.
func (r *run) fetchInventory(ctx context.Context, s *Source, a api, l list, idKey string, amend func(*listing) error) error {
	got, readErr := a.readListing(ctx, l, idKey)
	if readErr != nil && len(got.items) == 0 {
		return readErr
	}
	if amend != nil {
		if err := amend(&got); err != nil {
			return errors.Join(readErr, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if readErr == nil && got.doubt != "" {
		s.warn("the snapshot is marked incomplete: %s", got.doubt)
	}
	s.Records = len(got.items)
	return errors.Join(readErr, r.files.save(s, func(file io.Writer) (string, error) {
		err := json.NewEncoder(file).Encode(snapshotHeader{snapshot{
			Provider: s.Provider, Instance: s.Instance, Tenant: s.Tenant, Listing: s.Name,
			TakenAt:  got.began.UTC().Format(time.RFC3339),
			Complete: readErr == nil && got.doubt == "",
		}})
		if err != nil {
			return "", err
		}
		for _, item := range got.items {
			if err := writeRecord(file, item); err != nil {
				return "", err
			}
		}
		return s.snapshotPath(got.began, ".jsonl"), nil
	}))
}
