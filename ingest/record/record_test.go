package record

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

// -rapid.seed=0 tries random ones.
var _ = flag.Set("rapid.seed", "1")

// outline lists each record as line:its n, or line:! if it was rejected.
func outline(s Scanner) string {
	var parts []string
	for rec, ok := s.Next(); ok; rec, ok = s.Next() {
		if rec.Err != nil {
			parts = append(parts, fmt.Sprintf("%d:!", rec.Line))
		} else {
			parts = append(parts, fmt.Sprintf("%d:%s", rec.Line, rec.Value.Get("n").Text()))
		}
	}
	return strings.Join(parts, " ")
}

func scanJSON(source io.Reader) *JSONScanner {
	s := new(JSONScanner)
	s.Reset(source, []string{"Records"})
	return s
}

func TestJSONLayoutsAndDamage(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"lines":                {"{\"n\":1}\r\n\n{\"n\":2}", "1:1 3:2"},
		"back to back":         {`{"n":1}{"n":2} {"n":3}`, "1:1 1:2 1:3"},
		"pages":                {"[{\"n\":1}]\n[]\n[[{\"n\":2}],[{\"n\":3}]]", "1:1 3:2 3:3"},
		"indented":             {"[\n  {\n    \"n\": 1,\n    \"a\": [\n      {}\n    ]\n  },\n  {\n    \"n\": 2\n  }\n]\n", "2:1 8:2"},
		"envelopes":            {`{"Records":[{"n":1},{"n":2}],"Next":"}"}` + "\n" + `{ "Records": [{"n":3}] }`, "1:1 1:2 2:3"},
		"braces in strings":    {`[{"a":"}\"{","n":1},{"a":"\\","n":2}]`, "1:1 1:2"},
		"joined files":         {"{\"n\":1}\n\uFEFF{\"n\":2}\n\x00\x00{\"n\":3}", "1:1 2:2 3:3"},
		"torn line":            {"{\"n\":1}\n{\"n\":2,\"a\":\"x\n{\"n\":3}\n", "1:1 2:! 3:3"},
		"torn after a colon":   {"{\"n\":\n{\"n\":2}\n{\"n\":3}", "1:! 2:2 3:3"},
		"torn last line":       {"{\"n\":1}\n{\"n\":", "1:1 2:!"},
		"junk line":            {"{\"n\":1}\n[INFO] restarted\n42\n{\"n\":4}", "1:1 2:! 3:! 4:4"},
		"balanced but invalid": {`[{"n":1},{"n":2,,},{"n":3}]`, "1:1 1:! 1:3"},
		"lost quote in array":  {`[{"n":1},{"n":"x,"b":"y"},{"n":3}]`, "1:1 1:! 1:3"},
		"lost brace, indented": {"[\n  {\n    \"n\": 1,\n  {\n    \"n\": 2\n  }\n]", "2:! 4:2"},
		"cut array":            {`[{"n":1},{"n":2}`, "1:1 1:2 1:!"},
		"cut envelope":         {`{"Records":[{"n":1},{"n":`, "1:1 1:!"},
		"too deep":             {`{"a":` + strings.Repeat("[", 100_000) + "\n{\"n\":2}", "1:! 2:2"},
	} {
		if got := outline(scanJSON(strings.NewReader(c.text))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEarlyEndIsOneRejectedRecord(t *testing.T) {
	for _, text := range []string{"{\"n\":1}\n", "{\"n\":1}\n{\"n\":"} {
		if got := outline(scanJSON(io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF)))); got != "1:1 2:!" {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

type repeated byte

func (r repeated) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(r)
	}
	return len(p), nil
}

func TestOversizedRecordCostsOnlyItself(t *testing.T) {
	s := scanJSON(io.MultiReader(strings.NewReader(`{"a":"`), io.LimitReader(repeated('x'), 3*MaxBytes), strings.NewReader("\"}\n{\"n\":2}")))
	if got := outline(s); got != "1:! 2:2" || len(s.buffer) > 2*MaxBytes {
		t.Errorf("got %q with a buffer of %d", got, len(s.buffer))
	}
}

func TestAnyLayoutGivesTheSameRecords(t *testing.T) {
	type row struct {
		Text string   `json:"text"`
		List []string `json:"list"`
	}
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(rapid.Make[row](), 1, 6).Draw(t, "rows")
		rows[0].Text += strings.Repeat("p", rapid.SampledFrom([]int{0, bufferSize - 30, 3 * bufferSize}).Draw(t, "padding"))
		var lines strings.Builder
		for _, r := range rows {
			_ = json.NewEncoder(&lines).Encode(r)
		}
		array, _ := json.Marshal(rows)
		indented, _ := json.MarshalIndent(rows, "", "\t")
		for _, text := range []string{lines.String(), string(array), string(indented), `{"Records":` + string(array) + "}"} {
			s := scanJSON(strings.NewReader(text))
			for _, want := range rows {
				if rec, _ := s.Next(); rec.Err != nil || rec.Value.Get("text").Text() != want.Text {
					t.Fatalf("got %v, %q", rec.Err, Quote(rec.Value.Get("text").Text()))
				}
			}
			if _, more := s.Next(); more {
				t.Fatal("a record too many")
			}
		}
	})
}

func scanCSV(t testing.TB, text string) Scanner {
	rows := NewCSVRows(strings.NewReader(text), ',')
	header, _ := rows.Next()
	table, err := NewTable(rows, header.Cells, NewColumns("n", "b"))
	if err != nil {
		t.Skip(err)
	}
	return table
}

func TestCSVDamage(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"loose":          {" N ,B,\r\n\r\n 1 ,x\r\n,,\r\nN,B\r\n2\r\n", "3:1 6:2"},
		"line in a cell": {"n,b\n1,\"x\ny\"\n2,z\n", "2:1 4:2"},
		"open quote":     {"n,b\n1,\"x\n2,y\n3,\"z\"\n", "2:! 3:2 4:3"},
		"stray quote":    {"n,b\n1,5\" disk\n2,y\n", "2:! 3:2"},
		"extra cell":     {"n,b\n1,x,y\n2,y\n", "2:! 3:2"},
		"torn last row":  {"n,b\n1,x\n2", "2:1 3:!"},
		"torn quote":     {"n,b\n1,x\n2,\"y", "2:1 3:!"},
	} {
		if got := outline(scanCSV(t, c.text)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTimes(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-11-30T14:05:00Z": {
			"2026-11-30T14:05:00Z", "2026-11-30T15:05:00+01:00", "2026-11-30 14:05", "2026-11-30 14:05:00 UTC", "2026-11-30 09:05:00 -0500",
			"2026-11-30 14:05:00 +0000 UTC", "2026-11-30 16:05:00+02", "2026/11/30 14:05:00", "11/30/2026 2:05 PM", "30.11.2026 14:05", "30/11/26 14:05",
			"Nov 30, 2026, 2:05:00\u202fPM", "30 November 2026 14:05", "Mon, 30 Nov 2026 14:05:00 GMT", "30/Nov/2026:14:05:00 +0000",
			"20261130T140500Z", "1796047500", "1796047500000", "1796047500000000", "46356.5868055556", "2026-11-30t14:05:00z",
		},
		"2026-11-30T00:00:00Z": {"2026-11-30", "20261130", "46356", "November 30th, 2026", "30-Nov-26", "11/30/2026 12:00 AM"},
		"2026-04-04T00:00:00Z": {"04/04/2026"},
	} {
		for _, text := range spellings {
			if got, err := ParseTime(text); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("%q = %v, %v", text, got, err)
			}
		}
	}
	for text, cause := range map[string]string{
		"03/04/2026": "day first or month first", "03.04.2026 10:00": "day first or month first", "26-11-30": "year first", "2026-11-30 14:05 EST": "not a time",
		"2026-02-30": "not a time", "2026-11-30 25:00": "not a time", "1.79605E+12": "not a time", "yesterday": "not a time", "0": "not a time", "1900-01-01": "out of range",
	} {
		if got, err := ParseTime(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q = %v, %v; want an error about %q", text, got, err, cause)
		}
	}
}

func TestIDs(t *testing.T) {
	for text, want := range map[string]string{`9007199254740993`: "9007199254740993", `"4711.0"`: "4711", `"007"`: "007", `"1.2.3"`: "1.2.3", `"1.23457E+11"`: "", `"2.00E+02"`: "200"} {
		value, _ := Parse(text)
		if got, err := value.ID(); got != want || (err != nil) != (want == "") {
			t.Errorf("%s = %q, %v", text, got, err)
		}
	}
}

func FuzzJSONScanner(f *testing.F) {
	for _, seed := range []string{`[{"n":1},{"n":"x]`, "{\"Records\":[{}],\"a\":1}\n{", "{\n \"a\":[\n{}]}\xef\xbb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, records := scanJSON(strings.NewReader(text)), 0
		for rec, ok := s.Next(); ok; rec, ok = s.Next() {
			if records++; records > len(text)+1 || rec.Err == nil && !rec.Value.IsObject() {
				t.Fatalf("record %d is %+v", records, rec)
			}
		}
	})
}

func FuzzCSV(f *testing.F) {
	f.Add("n,b\n1,\"x\n\r\n2,\"y\"z\n3")
	f.Fuzz(func(t *testing.T, text string) {
		s, last := scanCSV(t, text), int64(0)
		for rec, ok := s.Next(); ok; rec, ok = s.Next() {
			if rec.Line <= last || rec.Line > int64(strings.Count(text, "\n"))+1 {
				t.Fatalf("line %d follows %d", rec.Line, last)
			}
			last = rec.Line
		}
	})
}

func FuzzTime(f *testing.F) {
	f.Add("30/11/26 2:05 pm +1")
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := ParseTime(text); err == nil {
			if again, err := ParseTime(at.Format(time.RFC3339Nano)); err != nil || !again.Equal(at) {
				t.Fatalf("%q gives %v, which reads back as %v, %v", text, at, again, err)
			}
		}
	})
}
