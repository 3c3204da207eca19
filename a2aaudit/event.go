package a2aaudit

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/scopedrift/scopedrift/internal/secrets"
)

// event is one line of the log. Where nil and empty differ, nil is left out.
type event struct {
	Time            time.Time  `json:"time"`
	Provider        string     `json:"provider"`
	ID              string     `json:"id"`
	Continued       bool       `json:"continued,omitempty"`
	Credential      string     `json:"credential,omitempty"`
	Principal       string     `json:"principal"`
	Tenant          string     `json:"tenant,omitempty"`
	Scopes          []string   `json:"scopes,omitzero"`
	Operation       string     `json:"operation"`
	Task            string     `json:"task,omitempty"`
	CreatedTask     string     `json:"created_task,omitempty"`
	TaskState       string     `json:"task_state,omitempty"`
	ListedTasks     []string   `json:"listed_tasks,omitzero"`
	ReferencedTasks []string   `json:"referenced_tasks,omitempty"`
	Skill           string     `json:"skill,omitempty"`
	PushURL         string     `json:"push_url,omitempty"`
	Artifacts       []artifact `json:"artifacts,omitempty"`
	UserAgent       string     `json:"user_agent,omitempty"`
	Outcome         string     `json:"outcome"`
	Error           string     `json:"error,omitempty"`
}

const (
	outcomeOK      = "ok"
	outcomeUnknown = "unknown"
)

func outcomeOf(err error) string {
	switch {
	case errors.Is(err, a2a.ErrTaskNotFound):
		return "not_found"
	case errors.Is(err, a2a.ErrUnauthenticated):
		return "unauthenticated"
	case errors.Is(err, a2a.ErrUnauthorized):
		return "denied"
	}
	return "error"
}

// operationName restores the protocol's names for the four methods that a2a-go shortens.
func operationName(method string) string {
	return strings.Replace(method, "PushConfig", "PushNotificationConfig", 1)
}

// probeAgent starts the user agent of scopedrift's probe, whose calls the analyzer sets aside.
const probeAgent = "scopedrift-probe/"

// probeMark returns the user agent of a probe. No other is of use to the rules, so no other is logged.
func probeMark(userAgents []string) string {
	if len(userAgents) == 0 || !strings.HasPrefix(userAgents[0], probeAgent) {
		return ""
	}
	return safe(userAgents[0])
}

// stateName turns TASK_STATE_INPUT_REQUIRED into input-required.
func stateName(state a2a.TaskState) string {
	if state == a2a.TaskStateUnspecified {
		return "unknown"
	}
	return safe(strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(string(state), "TASK_STATE_"), "_", "-")))
}

// origin keeps a callback's scheme, host and port, since the rest often holds its secret.
func origin(callback string) string {
	u, err := url.Parse(callback)
	if err != nil || u.Scheme == "" {
		return "invalid://"
	}
	return safe(u.Scheme + "://" + u.Host)
}

// maxValueBytes is above the longest host name, and far above any real id.
const maxValueBytes = 512

// safe makes a value that a caller may have chosen fit for the log. One too long
// to be a name is replaced by its hash, so that it stays joinable.
func safe(value string) string {
	if len(value) > maxValueBytes {
		return fmt.Sprintf("oversize-%.12x", sha256.Sum256([]byte(value)))
	}
	return secrets.Redact(value)
}

func safeList[S ~string](values []S) []string {
	if values == nil {
		return nil
	}
	list := make([]string, len(values))
	for n, value := range values {
		list[n] = safe(string(value))
	}
	return list
}

// lineWriter keeps the lines of concurrent calls apart.
type lineWriter struct {
	mu   sync.Mutex
	w    io.Writer
	torn bool // the last write stopped inside a line, as on a full disk
}

func (l *lineWriter) write(e *event) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	line = append(line, '\n')

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := l.w.Write(line)
	if n > 0 {
		l.torn = line[n-1] != '\n'
	}
	return err
}
