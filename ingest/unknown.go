package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/record"
)

// This file tells what a file is from its first bytes, and judges those that no format claims: one that looks
// like an input is unreadable, and only the rest are skipped.

func isZip(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) }

// isBinary lets a stray zero byte in a cell pass.
func isBinary(head []byte) bool {
	zeros := bytes.Count(head, []byte{0})
	return zeros > 3 || zeros*40 > len(head)
}

var jsonStart = regexp.MustCompile(`^[\s\x00]*(\{\s*("|\}|$)|\[\s*([\[\]{]|null|$))`)

func startsJSON(head []byte) bool {
	head = bytes.TrimLeft(head, "\x00 \t\r\n")
	return bytes.HasPrefix(head, []byte(`{"`)) || jsonStart.Match(head[:min(len(head), 256)])
}

// mostlyJSON finds JSON lines behind a torn first line or a banner.
func mostlyJSON(head []byte) bool {
	lines, objects := headLines(head), 0
	for _, line := range lines {
		if strings.HasPrefix(line, `{"`) {
			objects++
		}
	}
	return objects > 0 && 2*objects >= len(lines) && !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "```") })
}

func headLines(head []byte) []string {
	var lines []string
	for line := range strings.Lines(string(head)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

var (
	dataName  = regexp.MustCompile(`(?i)\.(jsonl?|ndjson|log|csv|tsv|gz|zst|xlsx?|ods|parquet|avro|orc|tar|tgz|bz2|xz|7z)(\.\d+)?$`)
	proseName = regexp.MustCompile(`(?i)(\.(md|markdown|rst|adoc|html?)|^(readme|license|notice|changelog)[^/]*)$`)
	// inputKey matches the field names of logs and inventories.
	inputKey = regexp.MustCompile(`(?i)^@?(.*time(stamp)?|ts|date|(created|expires|started|last.?used).*|provider|credential.*|principal|actor|token.*|.*access.?key.*|scopes|permissions|records|events)$`)
	stamped  = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\d\d/\w{3}/\d{4}:\d\d`)
)

func isProse(name string) bool { return proseName.MatchString(path.Base(name)) }

const seeFormats = "docs/inputs.md lists the formats: neutral events need time and provider, and neutral tokens provider and id"

func unknownBinary(name string, head []byte) error {
	if len(head) > 3 && (head[0] == 0) != (head[1] == 0) && (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0) {
		return errors.New("it looks like UTF-16 with no byte-order mark: save it as UTF-8")
	}
	if dataName.MatchString(name) {
		return errors.New("a binary format that is not read: unpack it, or save it as JSON, CSV or XLSX")
	}
	return skip("a binary file, not an input")
}

func unknownText(name string, head []byte, compressed bool) error {
	lines := headLines(head)
	switch {
	case len(lines) == 0:
		return skip("an empty file")
	case isProse(name) || path.Base(name) == "_check": // GitHub leaves _check in a bucket when it tests a stream.
		return skip("a document, not an input")
	}
	for _, separator := range record.Separators {
		if cells := strings.Split(strings.ReplaceAll(lines[0], `"`, ""), string(separator)); len(cells) > 1 && !stamped.MatchString(lines[0]) {
			if err := unknownTable([][]string{cells}); !errors.As(err, new(skip)) {
				return err
			}
		}
	}
	table := strings.HasSuffix(strings.ToLower(name), "sv")
	if compressed || dataName.MatchString(name) && !table || len(stamped.FindAll(head, len(lines)))*2 >= len(lines) {
		return errors.New("it looks like a log or an export, but in no known format; " + seeFormats)
	}
	return skip("text that is not an input")
}

func unknownTable(rows [][]string) error {
	for _, cells := range rows {
		if len(cells) > 1 && looksLikeInput(cells) {
			return fmt.Errorf("its columns (%s) fit no known format; %s", listKeys(cells), seeFormats)
		}
	}
	return skip("a table with no column of a log or an inventory")
}

func unknownJSON(records []record.Record, out *Output, compressed bool) error {
	var keys []string
	for _, rec := range records {
		if rec.Value.Has("schema", "findings") || rec.Value.Has("$schema") {
			return skip("a report or a schema, not an input")
		}
		if rec.Value.Has("digestS3Object") || rec.Value.Has("_check") || path.Base(out.input.Path) == "_check" {
			return skip("a provider's integrity check, not an input")
		}
		if len(keys) == 0 {
			rec.Value.Each(func(key string, value record.Value) {
				keys = append(keys, key)
				if items := value.Items(); value.IsArray() && len(items) > 0 {
					items[0].Each(func(inner string, _ record.Value) { keys = append(keys, inner) })
				}
			})
		}
	}
	switch broken := slices.IndexFunc(records, func(rec record.Record) bool { return rec.Err != nil }); {
	case len(keys) == 0 && broken >= 0 && (compressed || dataName.MatchString(out.input.Path) || path.Ext(out.input.Path) == "" || len(records) == 1):
		for _, rec := range records {
			out.take(func(record.Value, *Output) error { return errors.New("an empty object") }, rec)
		}
		return nil
	case records[0].Value.Has("message") && records[0].Value.HasAny("documentation_url", "status"):
		return fmt.Errorf("it is an API's error reply (%s), not an export: fetch it again", record.Quote(records[0].Value.Get("message").Text()))
	case looksLikeInput(keys) || compressed || len(keys) > 0 && len(records) > 1 && !strings.HasSuffix(out.input.Path, ".json"):
		return fmt.Errorf("its fields (%s) fit no known format; %s", listKeys(keys), seeFormats)
	}
	return skip("JSON with no field of a log or an inventory")
}

func looksLikeInput(keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return len(key) < 40 && inputKey.MatchString(strings.TrimSpace(key)) })
}

func listKeys(keys []string) string {
	quoted := make([]string, 0, 9)
	for _, key := range keys[:min(len(keys), 8)] {
		quoted = append(quoted, record.Quote(strings.TrimSpace(key)))
	}
	if len(keys) > 8 {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}
