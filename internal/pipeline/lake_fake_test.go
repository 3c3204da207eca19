package pipeline_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// fakeLake speaks Trino's protocol, and answers the two queries for the calls that the tests make. It shows what a
// run does with the answers; the same tests on a real Trino show that the SQL gives them.
type fakeLake struct {
	*httptest.Server
	mu      sync.Mutex
	tables  map[string]map[string]string
	damaged string
	pages   [][]byte
}

func (l *fakeLake) url() string { return l.URL }

func (l *fakeLake) put(_ *testing.T, table, day, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tables[table] == nil {
		l.tables[table] = map[string]string{}
	}
	l.tables[table][day] += text
}

func (l *fakeLake) drop(_ *testing.T, table, day string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tables[table], day)
}

// damage ends the day's result early and without an error, the worst way in which it can fail.
func (l *fakeLake) damage(_ *testing.T, table, day string) (string, func()) {
	set := func(damaged string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.damaged = damaged
	}
	set(table + day)
	return "the result ended after 1 of", func() { set("") }
}

var (
	queryTable   = regexp.MustCompile(`FROM "hive"."audit"."(\w+)"`)
	queryDay     = regexp.MustCompile(`AS varchar\) = '([\d-]+)'`)
	querySettled = regexp.MustCompile(`< '([\d-]+)' OR [^>]+> '([\d-]+)'`)
	queryWindow  = regexp.MustCompile(`moment < (\d+), 0, IF\(moment <= (\d+)`)
	querySplit   = regexp.MustCompile(`bool_or\((.*?)\) OVER`)
)

func (l *fakeLake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch r.Method {
	case http.MethodPost:
		query, _ := io.ReadAll(r.Body)
		l.pages = append(l.pages, l.answer(string(query)))
		_, _ = fmt.Fprintf(w, `{"id": "query", "nextUri": "http://%s/%d"}`, r.Host, len(l.pages)-1)
	case http.MethodGet:
		page, _ := strconv.Atoi(r.URL.Path[1:])
		_, _ = w.Write(l.pages[page])
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (l *fakeLake) answer(query string) []byte {
	table := queryTable.FindStringSubmatch(query)[1]
	if l.tables[table] == nil {
		return []byte(`{"id": "query", "error": {"errorName": "TABLE_NOT_FOUND", "errorType": "USER_ERROR", "message": "Table does not exist"}}`)
	}
	rows, numbers, cut := [][]any{}, 3, false
	if m := queryDay.FindStringSubmatch(query); m != nil {
		rows, numbers, cut = groupLines(l.tables[table][m[1]], query), 5, l.damaged == table+m[1]
	} else {
		settled := querySettled.FindAllStringSubmatch(query, -1)
		for day, text := range l.tables[table] {
			if !slices.ContainsFunc(settled, func(r []string) bool { return r[1] <= day && day <= r[2] }) {
				rows = append(rows, []any{day, len(text), crc32.ChecksumIEEE([]byte(text))})
			}
		}
	}
	for i := range rows {
		rows[i] = append(rows[i], len(rows))
	}
	if cut {
		rows = rows[:1]
	}
	data, _ := json.Marshal(rows)
	column := `{"name": "c", "type": "%s", "typeSignature": {"rawType": "%[1]s"}}`
	return fmt.Appendf(nil, `{"id": "query", "columns": [%s%s], "data": %s}`,
		fmt.Sprintf(column, "varchar"), strings.Repeat(","+fmt.Sprintf(column, "bigint"), numbers), data)
}

func groupLines(text, query string) [][]any {
	window, split := queryWindow.FindStringSubmatch(query), querySplit.FindStringSubmatch(query)[1]
	copies, times, marks, groups := map[string]int{}, map[string]int64{}, map[string]string{}, map[string][]string{}
	for line := range strings.Lines(text) {
		copies[line]++
	}
	// Each line starts with its time.
	for _, line := range slices.Sorted(maps.Keys(copies)) {
		var e struct {
			Time                       time.Time
			ID, Kind, Credential, Path string
		}
		_ = json.Unmarshal([]byte(line), &e)
		times[line] = e.Time.UnixMicro()
		marks[line] = fmt.Sprint(times[line] ^ int64(crc32.ChecksumIEEE([]byte(e.ID))))
		at := strconv.FormatInt(times[line], 10)
		key := fmt.Sprint(e.Kind, e.Credential, strings.TrimRight(e.Path, "0123456789"), e.Time.YearDay(), at < window[1], at <= window[2])
		groups[key] = append(groups[key], line)
	}
	rows := [][]any{}
	for _, lines := range groups {
		last := lines[len(lines)-1]
		if len(lines) > 2 && split != "true" && !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(split, marks[line]) }) {
			duplicates := 0
			for _, line := range lines[:len(lines)-1] {
				duplicates += copies[line] - 1
			}
			rows, lines = append(rows, []any{lines[0], 1, len(lines) - 1, duplicates, times[last]}), []string{last}
		}
		for _, line := range lines {
			rows = append(rows, []any{line, copies[line], 1, 0, 0})
		}
	}
	return rows
}
