package collect

import (
	"encoding/json"
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// -rapid.seed=0 tries random ones.
var _ = flag.Set("rapid.seed", "1")

func written(t rapid.TB, record string) string {
	var line strings.Builder
	if err := writeRecord(&line, json.RawMessage(record)); err != nil {
		t.Fatal(err)
	}
	return line.String()
}

func TestRecordsAreKeptAsSent(t *testing.T) {
	for _, record := range []string{
		`{"z":1,"org":["a","b"],"permission":true,"n":12345678901234567890,"big":1e999,"s":"<é\u00e9>"}`,
		`{"hashed_token":"K7gNU3sdo+OL0wNhqoVWhr3g6s1xYv72ol/pe/Unols=","token_id":7,"kind":"token","l":["token"]}`,
	} {
		equal(t, "line", written(t, record), record+"\n")
	}
}

func TestSecretInFreeTextIsRedacted(t *testing.T) {
	secret := "ghp_" + strings.Repeat("a1B2", 9)
	line := written(t, `{"note":"use `+secret+`"}`)
	equal(t, "has the secret, is JSON", []bool{strings.Contains(line, secret), json.Valid([]byte(line))}, []bool{false, true})
}

// drawJSON returns a value with secret fields anywhere in it, and the same value without them.
func drawJSON(t *rapid.T, depth int) (sent, kept string) {
	brackets := rapid.SampledFrom([]string{"", "{}", "{}", "[]"}).Draw(t, "kind")
	if brackets == "" || depth == 0 {
		leaf := rapid.SampledFrom([]string{`1`, `null`, `"token"`, `"{"`, `","`, `"\":"`}).Draw(t, "leaf")
		return leaf, leaf
	}
	var all, clean []string
	for range rapid.IntRange(0, 4).Draw(t, "members") {
		key := ""
		if brackets == "{}" {
			key = rapid.SampledFrom([]string{`"id":`, `"token_id":`, `"token":`, `"tok\u0065n":`, `"temp_clone_token":`}).Draw(t, "key")
		}
		sent, kept := drawJSON(t, depth-1)
		all = append(all, key+" "+sent)
		if !strings.HasSuffix(key, `n":`) {
			clean = append(clean, key+kept)
		}
	}
	return brackets[:1] + strings.Join(all, ",\n") + brackets[1:], brackets[:1] + strings.Join(clean, ",") + brackets[1:]
}

func TestSecretFieldsGoAndNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent, kept := drawJSON(t, 3)
		if got := written(t, sent); got != kept+"\n" {
			t.Fatalf("%s became %s, want %s", sent, got, kept)
		}
	})
}

func TestWithField(t *testing.T) {
	for record, want := range map[string]string{`{"a":1}`: `{"a":1,"k":"v"}`, `{ }`: `{"k":"v"}`, `null`: `null`} {
		got, err := withField(json.RawMessage(record), "k", "v")
		if err != nil {
			t.Fatal(err)
		}
		equal(t, record, string(got), want)
	}
}

func TestAnyNameIsOneVisibleFolder(t *testing.T) {
	long := strings.Repeat("group/", 60)
	seen := map[string]bool{}
	for _, name := range []string{"acme", "..", ".gitlab", "../../x", "a/b", "a%2Fb", long + "a", long + "b"} {
		folder := folderName(name)
		if seen[folder] || folder != filepath.Base(folder) || folder[0] == '.' || len(folder) > 255 {
			t.Errorf("%q became %q", name, folder)
		}
		seen[folder] = true
	}
}
