package notify

import (
	"slices"

	"github.com/scopedrift/scopedrift/internal/model"
)

// record is what one target has been told, or has waiting. It goes by what is true now and not by a finding's status,
// since the run in which a finding was new may have been someone else's, or been cut off.
type record struct {
	Findings map[string]told    `json:"findings"`
	Problems map[Stage][]string `json:"problems"`
	// Queue holds at most two messages: the one being sent, and one that gathers all that came since.
	Queue []Message `json:"queue"`
}

// told is a finding as it was when it was reported.
type told struct {
	Rule     string         `json:"rule"`
	Opened   int64          `json:"opened"`
	Severity model.Severity `json:"severity"`
}

// news returns the findings to report, and takes them as told.
func (r *record) news(findings []*model.Finding) []Finding {
	listed := make(map[string]bool, len(findings))
	for _, f := range findings {
		listed[f.ID] = true
	}
	// A finding changes its id when a token's hash is tied to the token's id, and keeps the rest.
	unlisted := map[told]int{}
	for id, t := range r.Findings {
		if !listed[id] {
			unlisted[t]++
		}
	}

	var news []Finding
	standing := map[string]told{}
	for _, f := range findings {
		now := told{f.Rule, f.Opened.UnixMicro(), f.Severity}
		switch before, known := r.Findings[f.ID]; {
		case !f.Status.Active():
		case known && before.Opened == now.Opened && before.Severity.Rank() >= now.Severity.Rank():
			standing[f.ID] = before
		case !known && f.Status == model.Open && unlisted[now] > 0:
			unlisted[now]--
			standing[f.ID] = now
		case f.Severity.Rank() >= model.High.Rank():
			news = append(news, Finding{ID: f.ID, Rule: f.Rule, Severity: f.Severity, Summary: line(f.Summary), Fix: line(f.Fix)})
			standing[f.ID] = now
		}
	}
	r.Findings = standing
	return news
}

// fresh returns those of a stage's present problems that it did not have before, and takes them as told.
func (r *record) fresh(stage Stage, problems []Problem) []Problem {
	var fresh []Problem
	var keys []string
	for _, p := range problems {
		key := p.key()
		if _, known := slices.BinarySearch(r.Problems[stage], key); !known {
			fresh = append(fresh, Problem{Stage: stage, Text: line(p.Text)})
		}
		keys = append(keys, key)
	}
	if r.Problems == nil {
		r.Problems = map[Stage][]string{}
	}
	r.Problems[stage] = model.Set(keys)
	return fresh
}

func (r *record) enqueue(m Message) {
	if m.empty() {
		return
	}
	if len(r.Queue) < 2 {
		r.Queue = append(r.Queue, Message{Workspace: m.Workspace})
	}
	r.Queue[len(r.Queue)-1].add(m)
}
