package pipeline

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/source"
)

// maxPrefetch is the size up to which waiting for a remote file takes longer than reading it. Each fetcher holds
// one such file.
const maxPrefetch = 1 << 20

// prefetch hands out the jobs, with the small remote files already in memory.
func prefetch(ctx context.Context, group *errgroup.Group, jobs []*job) <-chan *job {
	small := func(j *job) bool { return j.file.Remote && j.file.Size <= maxPrefetch }
	fetchers := 1
	if slices.ContainsFunc(jobs, small) {
		fetchers = source.Connections
	}
	// Workers on tiny local files must not wait for the one fetcher to be scheduled.
	ready := make(chan *job, source.Connections)
	var next atomic.Int64
	var running sync.WaitGroup
	for range fetchers {
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(jobs)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				if small(jobs[i]) {
					fetch(&jobs[i].file)
				}
				select {
				case ready <- jobs[i]:
				case <-ctx.Done():
				}
			}
		})
	}
	group.Go(func() error {
		running.Wait()
		close(ready)
		return nil
	})
	return ready
}

func fetch(file *ingest.File) {
	var content []byte
	body, err := file.Open()
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(body, maxPrefetch+1))
		_ = body.Close() // All of it has arrived, or the reading has failed already.
	}
	// One that has grown since it was listed is left to be streamed.
	if len(content) <= maxPrefetch {
		file.Open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), err }
	}
}
