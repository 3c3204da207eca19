package config

import (
	"strings"
	"testing"
)

func TestBadReviewSettingsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"waivers: [{reason: r, until: 2027-01-01}]":                           "would otherwise waive everything",
		"waivers: [{id: 4711, reason: r, until: 2027-01-01}]":                 "not a finding's id",
		"waivers: [{rule: x, reason: ' ', until: 2027-01-01}]":                "reason",
		"waivers: [{rule: x, reason: r, until: 1/2/27}]":                      "write a date like",
		"waivers: [{rule: x, reason: r}]":                                     "until",
		"waivers: [{rule: x, reason: r, until: 2027-01-01, decision: fixed}]": "accept",
		"keep_reports: -1": "negative",
	} {
		if _, err := Parse("scopedrift.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
