package pipeline_test

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// fakeS3 is the little of S3 that the tests use. The same tests also run against a real server.
type fakeS3 struct {
	mu      sync.Mutex
	objects map[string][]byte
}

type listedObject struct {
	Key          string
	Size         int
	LastModified time.Time
}

func (s *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch body, found := s.objects[r.URL.Path]; {
	case r.Method == http.MethodPut:
		s.objects[r.URL.Path], _ = io.ReadAll(r.Body)
	case r.Method == http.MethodDelete:
		delete(s.objects, r.URL.Path)
	case r.URL.Query().Has("list-type"):
		s.list(w, r)
	case found:
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	default:
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprint(w, "<Error><Code>NoSuchKey</Code></Error>")
	}
}

func (s *fakeS3) list(w http.ResponseWriter, r *http.Request) {
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		Contents              []listedObject
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
	}
	query := r.URL.Query()
	size, _ := strconv.Atoi(query.Get("max-keys"))
	for _, path := range slices.Sorted(maps.Keys(s.objects)) {
		key, inside := strings.CutPrefix(path, strings.TrimSuffix(r.URL.Path, "/")+"/")
		if !inside || !strings.HasPrefix(key, query.Get("prefix")) || key <= cmp.Or(query.Get("continuation-token"), query.Get("start-after")) {
			continue
		}
		if page.IsTruncated = len(page.Contents) == size; page.IsTruncated {
			page.NextContinuationToken = page.Contents[size-1].Key
			break
		}
		page.Contents = append(page.Contents, listedObject{key, len(s.objects[path]), end})
	}
	_ = xml.NewEncoder(w).Encode(page)
}
