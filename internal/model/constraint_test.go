package model

import (
	"fmt"
	"strings"
	"testing"
)

func TestConstraints(t *testing.T) {
	for _, c := range []struct{ text, allows, excludes string }{
		{"base is main", "main", "Main"},
		{"base IS NOT main", "dev", "main"},
		{"head starts with agent/", "agent/x", "x/agent/"},
		{"ref ends with -rc", "v1-rc", "v1"},
		{"env in staging, test", "test", "prod"},
		{"env is in [staging, test]", "staging", "prod"},
		{"env in a, b and c", "c", "d"},
		{`title is "rock and roll; live"`, "rock and roll; live", "rock"},
		{`tag matches ^v\d+$`, "v12", "v12a"},
		{`tag matches "^(a;b| and )$"`, "a;b", "a"},
	} {
		clauses := ParseConstraint(c.text)
		if len(clauses) != 1 || clauses[0].Field == "" || !clauses[0].Allows(c.allows) || clauses[0].Allows(c.excludes) {
			t.Errorf("%s: got %+v", c.text, clauses)
		}
	}
}

func TestOtherWordingIsNotChecked(t *testing.T) {
	var fields []string
	for _, clause := range ParseConstraint("base is main and only on weekdays; head is main or dev; a.b matches (; n is 1;") {
		fields = append(fields, clause.Field)
	}
	if got := strings.Join(fields, ","); got != "base,,,,n" {
		t.Errorf("fields = %s", got)
	}
}

func TestImplies(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"b is x", "b in x, y"}: true, {"b in x, y", "b is x"}: false, {"b starts with ab", "b starts with a"}: true,
		{"b starts with a", "b starts with ab"}: false, {"b is x", "c is x"}: false, {"b starts with a", "b is not main"}: true,
		{"b is not x", "b is not y"}: false, {"b matches x", "b matches x"}: true, {"b matches x", "b matches y"}: false,
		{"only  at night", "Only at night"}: true,
	} {
		if got := ParseConstraint(pair[0])[0].Implies(&ParseConstraint(pair[1])[0]); got != want {
			t.Errorf("%q implies %q: %t", pair[0], pair[1], got)
		}
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]string{"90d": "90d", "2 weeks": "14d", "5m": "5m", "36h": "36h0m", "90": "error", "-1d": "error", "9999999d": "error"} {
		var d Duration
		got := "error"
		if d.UnmarshalText([]byte(text)) == nil {
			got = fmt.Sprint(d)
		}
		if got != want {
			t.Errorf("%s = %s, want %s", text, got, want)
		}
	}
}

func FuzzConstraint(f *testing.F) {
	f.Add(`a is "b"; c in d, 'e' and f and g matches ^h`, "b")
	f.Add("a in ,", "")
	f.Fuzz(func(t *testing.T, text, value string) {
		clauses := ParseConstraint(text)
		for i := range clauses {
			for j := range clauses {
				a, b := &clauses[i], &clauses[j]
				if a.Field != "" && b.Field != "" && a.Implies(b) && a.Allows(value) && !b.Allows(value) || i == j && !a.Implies(b) {
					t.Fatalf("%q and %q disagree on %q", a.Text, b.Text, value)
				}
			}
		}
	})
}
