package config_test

import (
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/config"
)

func TestSourceMistakes(t *testing.T) {
	const table = "table: hive.audit.log, format: github, column: line, day: dt"
	for source, want := range map[string]string{
		"s3://audit/github": "",
		"{path: 's3://audit', endpoint: 'http://127.0.0.1:9'}":           "",
		"{overlap: 2d, trino: {url: 'http://lake:8080', " + table + "}}": "",
		"{overlap: 2d}":                     "either path or trino",
		"gs://audit":                        "only kind of address",
		"s3://key:hunter2@audit/logs":       "no key",
		"s3://audit/*.gz":                   "wildcard",
		"{path: logs, region: eu-west-1}":   "for an s3:// path",
		"{path: logs, overlap: 2d}":         "listed whole",
		"{path: 's3://audit', overlap: 2m}": "at least 1d",
		"{path: 's3://audit', endpoint: 'https://a:hunter2@store'}":                         "no user",
		"{trino: {url: 'https://a:hunter2@lake', " + table + "}}":                           "no user",
		"{trino: {url: 'http://lake', password_env: P, " + table + "}}":                     "must be https",
		"{trino: {url: 'https://lake', password_env: hunter2!, " + table + "}}":             "name of an environment variable",
		"{trino: {url: 'https://lake', table: log, format: github, column: line, day: dt}}": "CATALOG.SCHEMA.TABLE",
	} {
		_, err := config.Parse("scopedrift.yaml", []byte("sources:\n  - "+source))
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) ||
			!strings.HasPrefix(err.Error(), "scopedrift.yaml:2: ") || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
