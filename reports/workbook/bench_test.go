//go:build linux

package workbook

import (
	"io"
	"syscall"
	"testing"
	"time"
)

// BenchmarkWrite reports the process's peak memory, the report's own included, and its time on all processors.
func BenchmarkWrite(b *testing.B) {
	for _, size := range []struct {
		name                  string
		credentials, findings int
	}{
		{"2k tokens, 50 findings", 2000, 50},
		{"5k tokens, 50k findings", 5000, 50_000},
	} {
		b.Run(size.name, func(b *testing.B) {
			report, scratch := synthetic(size.credentials, size.findings, 6), b.TempDir()
			var before, after syscall.Rusage
			must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
			for b.Loop() {
				must(b, Write(io.Discard, report, scratch))
			}
			must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
			used := time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
			b.ReportMetric(used.Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(after.Maxrss)/1024, "peak-MiB")
		})
	}
}
