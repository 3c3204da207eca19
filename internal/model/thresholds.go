package model

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours; all days are UTC.
const Day = 24 * time.Hour

// Duration is a span of time that may be written in days or weeks: 90d, 2w, 5m.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	s := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	number := strings.TrimRight(s, "abcdefghijklmnopqrstuvwxyz")
	var err error
	switch unit := s[len(number):]; unit {
	case "d", "day", "days", "w", "week", "weeks":
		var n uint64
		n, err = strconv.ParseUint(number, 10, 13)
		if d.Duration = time.Duration(n) * Day; unit[0] == 'w' {
			d.Duration *= 7
		}
	default:
		d.Duration, err = time.ParseDuration(s)
	}
	if err != nil || d.Duration < 0 {
		return fmt.Errorf("%q is not a length of time: write it like 90d, 12h or 5m", text)
	}
	return nil
}

// Days is the span in whole days.
func (d Duration) Days() int { return int(d.Duration / Day) }

func (d Duration) String() string {
	switch {
	case d.Duration%Day == 0:
		return fmt.Sprintf("%dd", d.Days())
	case d.Duration%time.Minute == 0:
		return strings.TrimSuffix(d.Duration.String(), "0s")
	}
	return d.Duration.String()
}

// Thresholds are the settings that rules judge by.
type Thresholds struct {
	Window          Duration  `yaml:"window" doc:"How far back use counts and calls are judged. Default 90d."`
	MinObserved     Duration  `yaml:"min_observed" doc:"Days with log coverage needed before anything is called unused. Default 30d."`
	MaxLogAge       Duration  `yaml:"max_log_age" doc:"Logs that end longer ago than this support no claim of non-use. Default 7d."`
	Retain          Duration  `yaml:"retain" doc:"Older calls are pruned from the store. Default 400d."`
	StaleAfter      Duration  `yaml:"stale_after" doc:"Idle time that makes a token stale. Default 90d."`
	NeverUsedAfter  Duration  `yaml:"never_used_after" doc:"Age that makes a never-used token stale. Default 30d."`
	RevocationGrace *Duration `yaml:"revocation_grace" doc:"Propagation time allowed after a revocation. Default 1m, for AWS 5m."`
	ServiceAccounts []string  `yaml:"service_accounts" doc:"Token owners that are machine accounts. * is a wildcard."`
}

// DefaultThresholds are those of a workspace with no configuration.
func DefaultThresholds() Thresholds {
	days := func(n int) Duration { return Duration{time.Duration(n) * Day} }
	return Thresholds{
		Window: days(90), MinObserved: days(30), MaxLogAge: days(7), Retain: days(400),
		StaleAfter: days(90), NeverUsedAfter: days(30),
	}
}

// Grace is the propagation time allowed for a provider.
func (t Thresholds) Grace(p Provider) time.Duration {
	if t.RevocationGrace != nil {
		return t.RevocationGrace.Duration
	}
	return p.Traits().Grace
}
