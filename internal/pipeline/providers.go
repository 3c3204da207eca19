package pipeline

import (
	"slices"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/ingest/aws"
	"github.com/scopedrift/scopedrift/ingest/gateway"
	"github.com/scopedrift/scopedrift/ingest/github"
	"github.com/scopedrift/scopedrift/ingest/gitlab"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/ingest/proberesult"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
)

// providers lists every provider with its formats.
var providers = []struct {
	new     func() model.Provider
	formats func() []ingest.Format
}{
	{github.New, github.Formats},
	{gitlab.New, gitlab.Formats},
	{aws.New, aws.Formats},
}

// Providers returns every provider.
func Providers() model.Providers {
	var known []model.Provider
	for _, p := range providers {
		known = append(known, p.new())
	}
	return neutral.Beside(known...)
}

// Formats returns every format, the most particular first.
func Formats(settings *config.Config) []ingest.Format {
	formats := proberesult.Formats()
	for _, p := range providers {
		formats = append(formats, p.formats()...)
	}
	return slices.Concat(formats, a2a.Formats(), gateway.Formats(settings.Mappings), neutral.Formats())
}
