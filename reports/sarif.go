package reports

import (
	"io"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// The part of SARIF 2.1.0 that scopedrift writes.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifDriver struct {
		Name           string      `json:"name"`
		Version        string      `json:"version"`
		InformationURI string      `json:"informationUri"`
		Rules          []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
		FullDescription  sarifText `json:"fullDescription"`
		Help             sarifText `json:"help"`
		Configuration    struct {
			Level string `json:"level"`
		} `json:"defaultConfiguration"`
		Properties struct {
			Tags []string `json:"tags"`
			// Score is what GitHub's code scanning turns into a severity.
			Score string `json:"security-severity"`
		} `json:"properties"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifResult struct {
		RuleID       string             `json:"ruleId"`
		Level        string             `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations,omitempty"`
		Related      []sarifLocation    `json:"relatedLocations,omitempty"`
		Fingerprints map[string]string  `json:"partialFingerprints,omitempty"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Justification string `json:"justification,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int64 `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
		Message sarifText `json:"message,omitzero"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

var (
	sarifLevels = map[model.Severity]string{model.Critical: "error", model.High: "error", model.Medium: "warning", model.Low: "note"}
	sarifScores = map[model.Severity]string{model.Critical: "9.5", model.High: "8.0", model.Medium: "5.5", model.Low: "2.0"}
	// In a SARIF message, square brackets make a link and braces a placeholder.
	sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")
)

func sarifMessage(text string) sarifText { return sarifText{sarifEscaper.Replace(Plain(text))} }

// brokenInput is the rule under which SARIF shows a register that does not load.
var brokenInput = model.RuleInfo{
	ID: "broken-input", Category: model.CoverageCategory, Severity: model.High, Title: "A register, policy or card does not load",
	Why: "What it declares is not checked.", Fix: "Mend the line.",
}

// SARIF writes the findings that are not resolved as SARIF 2.1.0, each at its register's line if it has one.
func SARIF(w io.Writer, r *model.Report) error {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true, Notifications: []sarifNotification{}}}}
	run.Tool.Driver = sarifDriver{Name: "scopedrift", Version: r.Run.Version, InformationURI: "https://github.com/scopedrift/scopedrift"}
	for _, info := range append(slices.Clip(r.Rules), brokenInput) {
		rule := sarifRule{ID: info.ID, ShortDescription: sarifText{info.Title}, FullDescription: sarifText{strings.TrimSpace(info.Fires + " " + info.Why)}, Help: sarifText{info.Fix}}
		rule.Configuration.Level, rule.Properties.Tags, rule.Properties.Score = sarifLevels[info.Severity], []string{"security", string(info.Category)}, sarifScores[info.Severity]
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, rule)
	}
	notify := func(level, text string) {
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, sarifNotification{level, sarifMessage(text)})
	}
	documents := map[string]bool{}
	for _, in := range r.Inputs {
		documents[in.Path] = in.Class == model.ClassDocument
		for _, problem := range in.Problems {
			if line, text := in.SplitProblem(problem); documents[in.Path] {
				run.Results = append(run.Results, sarifResult{
					RuleID: brokenInput.ID, Level: "error", Message: sarifMessage(text),
					Locations: []sarifLocation{sarifAt(r.Run.Workspace, model.Evidence{File: in.Path, Record: line}, true)},
				})
			} else {
				notify("error", problem)
			}
		}
	}
	for _, gap := range r.Coverage {
		notify("warning", gapLine(gap))
	}
	for _, f := range r.Findings {
		if f.Status != model.Resolved {
			run.Results = append(run.Results, sarifFinding(f, r.Run.Workspace, documents))
		}
	}
	return WriteJSON(w, sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}})
}

func sarifFinding(f *model.Finding, workspace string, documents map[string]bool) sarifResult {
	result := sarifResult{
		RuleID: f.Rule, Level: sarifLevels[f.Severity], Message: sarifMessage(f.Summary + " " + f.Fix),
		Fingerprints: map[string]string{"scopedrift/v1": f.ID},
	}
	var locations []sarifLocation
	for _, inDocument := range []bool{true, false} {
		for _, e := range f.Evidence {
			if e.File == "" || documents[e.File] != inDocument {
				continue
			}
			if at := sarifAt(workspace, e, inDocument); !slices.Contains(locations, at) {
				locations = append(locations, at)
			}
		}
	}
	if len(locations) > 0 {
		result.Locations, result.Related = locations[:1], locations[1:]
	}
	if f.Status == model.Waived {
		result.Suppressions = []sarifSuppression{{Kind: "external", Justification: Plain(f.Note)}}
	}
	return result
}

// sarifAt gives a path as seen from the working directory, which in CI is the repository's root. Only a
// document's record is a line.
func sarifAt(workspace string, e model.Evidence, isLine bool) (at sarifLocation) {
	file := filepath.ToSlash(e.File)
	if !filepath.IsAbs(workspace) && !path.IsAbs(file) && !strings.Contains(file, "://") {
		file = path.Join(filepath.ToSlash(workspace), file)
	}
	if at.Physical.Artifact.URI, at.Physical.Region.StartLine = (&url.URL{Path: file}).String(), 1; isLine {
		at.Physical.Region.StartLine = max(e.Record, 1)
	}
	at.Message = sarifMessage(e.What)
	return at
}
