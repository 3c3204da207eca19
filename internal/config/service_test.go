package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/config"
)

func TestScheduleIsInUTCUnlessItNamesAZone(t *testing.T) {
	now := time.Date(2026, 12, 1, 12, 0, 0, 0, time.FixedZone("east", 5*3600))
	for text, want := range map[string]string{
		"":                   "2026-12-02 02:00:00",
		"schedule: '@daily'": "2026-12-02 00:00:00",
		"schedule: CRON_TZ=Asia/Tokyo  0 2 * * *": "2026-12-01 17:00:00",
	} {
		c, err := config.Parse("scopedrift.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Schedule.Next(now).UTC().Format(time.DateTime); got != want {
			t.Errorf("%q is next due at %s, want %s", text, got, want)
		}
	}
}

func TestListenIsOnLoopbackUnlessItNamesAHost(t *testing.T) {
	for text, want := range map[string]config.Address{"9464": "127.0.0.1:9464", ":9464": "127.0.0.1:9464", "0.0.0.0:80": "0.0.0.0:80", "[::1]:80": "[::1]:80", "": ""} {
		var got config.Address
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestServiceMistakesNameTheLineAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"schedule: nightly":                                    "5 fields",
		"schedule: ''":                                         "5 fields",
		"schedule: CRON_TZ=UTC":                                "5 fields",
		"schedule: CRON_TZ=Mars/Base 0 2 * * *":                "Mars/Base",
		"schedule: 0 2 30 2 *":                                 "never comes",
		"listen: 70000":                                        "not a port",
		"listen: localhost":                                    "not a port",
		"notify: {webhook: http://chat.example/hunter2}":       "must use https",
		"notify: {webhook: chat.example/hunter2}":              "does not hold a URL",
		"notify: {webhook_env: https://chat.example/hunter2}":  "name of an environment variable",
		"notify: {webhook: https://c/hunter2, webhook_env: A}": "not both",
		"notify: https://chat.example/hunter2":                 "keys and values",
		"notify: {command: ['']}":                              "takes a program",
	} {
		_, err := config.Parse("scopedrift.yaml", []byte("window: 90d\n"+text))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "scopedrift.yaml:2: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q at line 2", text, err, want)
		}
	}
}
