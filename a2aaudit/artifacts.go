package a2aaudit

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/scopedrift/scopedrift/internal/secrets"
)

const (
	// scanBatch is how much chunked content is gathered for one search for secrets.
	scanBatch = 16 << 10
	// scanOverlap is searched again with the next batch, for a secret that lies across both.
	scanOverlap = 4 << 10
	// Parts shorter than this, such as a model's tokens, are only searched joined up.
	minLonePart = 32
)

// artifact describes the parts of one artifact that share a media type.
type artifact struct {
	MediaType string   `json:"media_type"`
	Bytes     *int     `json:"bytes,omitempty"` // unknown for content behind a URL
	Secrets   []string `json:"secrets"`
	Withheld  bool     `json:"withheld"`
}

type artifactKey struct {
	task     a2a.TaskID
	id       a2a.ArtifactID
	withheld bool
}

// artifactTally sums the artifacts of one call, over chunks and repeated snapshots.
type artifactTally struct {
	groups map[artifactKey][]*partGroup
	all    []*partGroup // in order of appearance
}

// partGroup measures the parts of one artifact that share a media type.
type partGroup struct {
	mediaType string
	withheld  bool
	sized     bool
	size      int // of the present version
	largest   int // of any version
	kinds     []string
	unscanned []byte
	changed   bool
}

func (t *artifactTally) addTask(task *a2a.Task, withheld bool) {
	for _, a := range task.Artifacts {
		t.add(artifactKey{task: task.ID, withheld: withheld}, a, false)
	}
}

// add notes an artifact, or with appended a further chunk of it.
func (t *artifactTally) add(key artifactKey, a *a2a.Artifact, appended bool) {
	if a == nil {
		return
	}
	key.id = a.ID
	groups := t.groups[key]
	if !appended {
		for _, g := range groups {
			g.restart()
		}
	}
	labels := slices.Concat(secrets.Kinds(a.Name), secrets.Kinds(a.Description), metadataKinds(a.Metadata))
	for _, part := range a.Parts {
		if part == nil {
			continue
		}
		mediaType := mediaTypeOf(part, groups)
		at := slices.IndexFunc(groups, func(g *partGroup) bool { return g.mediaType == mediaType })
		if at < 0 {
			at = len(groups)
			groups = append(groups, &partGroup{mediaType: mediaType, withheld: key.withheld, changed: true})
			t.all = append(t.all, groups[at])
		}
		groups[at].addPart(part)
	}
	if len(groups) > 0 {
		groups[0].found(labels)
	}
	if t.groups == nil {
		t.groups = map[artifactKey][]*partGroup{}
	}
	t.groups[key] = groups
}

func mediaTypeOf(part *a2a.Part, earlier []*partGroup) string {
	implied := "application/octet-stream"
	switch part.Content.(type) {
	case a2a.Text:
		implied = "text/plain"
	case a2a.Data:
		implied = "application/json"
	case a2a.Raw:
		// Often only the first chunk of a file names its type.
		if len(earlier) > 0 && part.Filename == "" {
			implied = earlier[len(earlier)-1].mediaType
		}
	}
	return cmp.Or(safe(part.MediaType), implied)
}

// takeChanged returns the artifacts that are new, or have grown, since it was last called.
func (t *artifactTally) takeChanged() []artifact {
	var list []artifact
	for _, g := range t.all {
		g.scan()
		if !g.changed {
			continue
		}
		g.changed = false
		a := artifact{MediaType: g.mediaType, Secrets: append([]string{}, g.kinds...), Withheld: g.withheld}
		if g.sized {
			a.Bytes = new(g.largest)
		}
		list = append(list, a)
	}
	return list
}

func (g *partGroup) addPart(part *a2a.Part) {
	g.found(secrets.Kinds(part.Filename))
	g.found(metadataKinds(part.Metadata))
	switch content := part.Content.(type) {
	case a2a.Text:
		g.addContent(string(content))
	case a2a.Raw:
		g.addContent(string(content))
	case a2a.Data:
		// What cannot be encoded cannot be sent either.
		if encoded, err := json.Marshal(content.Value); err == nil {
			g.addContent(string(encoded))
		}
	case a2a.URL:
		g.found(secrets.Kinds(string(content)))
	}
}

func (g *partGroup) addContent(content string) {
	// Joined to the part before it, a secret that opens this part would not start a word.
	if g.size > 0 && len(content) >= minLonePart {
		g.found(secrets.Kinds(content[:min(len(content), scanOverlap)]))
	}
	g.sized = true
	g.size += len(content)
	if g.size > g.largest {
		g.largest, g.changed = g.size, true
	}
	g.unscanned = append(g.unscanned, content...)
	if len(g.unscanned) >= scanBatch {
		g.scan()
	}
}

func (g *partGroup) scan() {
	g.found(secrets.Kinds(string(g.unscanned)))
	if extra := len(g.unscanned) - scanOverlap; extra > 0 {
		// The letter keeps a cut through "task-…" from leaving a word that starts with "sk-".
		g.unscanned = append([]byte{'x'}, g.unscanned[extra:]...)
	}
}

// restart begins a new version of the artifact. What earlier ones held was still delivered.
func (g *partGroup) restart() {
	g.scan()
	g.size, g.unscanned = 0, nil
}

func (g *partGroup) found(kinds []string) {
	for _, kind := range kinds {
		if at, known := slices.BinarySearch(g.kinds, kind); !known {
			g.kinds, g.changed = slices.Insert(g.kinds, at, kind), true
		}
	}
}

func metadataKinds(metadata map[string]any) []string {
	if len(metadata) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(metadata)
	return secrets.Kinds(string(encoded))
}
