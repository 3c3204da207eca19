package probe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// disposable is the resource that takes a run's writes in place of the register's own.
type disposable struct {
	// name is as a register would write it, and root its escaped path below the target's.
	name, root string
	// replaces are the segments of the path of the resource that it stands in for.
	replaces []string
	// protected finds any of the register's resources in a text.
	protected *regexp.Regexp
}

var nameSegment = regexp.MustCompile(`^\.?\w[\w.@~-]*$`)

// newDisposable reads --disposable. Where writes may go is the user's word or a provider's, never the
// register's: a register could otherwise put the name at the end of any path.
func newDisposable(r *model.Register, o *Options, base string) (*disposable, error) {
	if len(r.Resources) == 0 {
		return nil, errors.New("the register has no resource for --disposable to stand in for: add one")
	}
	own := cmp.Or(o.Replaces, r.Resources[0])
	if !slices.Contains(r.Resources, own) || o.Replaces == "" && len(r.Resources) > 1 {
		return nil, fmt.Errorf("say with --replaces which of %s the disposable resource stands in for", strings.Join(r.Resources, ", "))
	}
	own = strings.Trim(own, "/")
	root := "/" + strings.Join(segmentsBelow(o.Disposable, base), "/")
	parts := strings.Split(unescape(root)[1:], "/")
	if slices.ContainsFunc(parts, func(part string) bool { return !nameSegment.MatchString(part) }) || strings.ContainsAny(o.Disposable, "?#:") {
		return nil, errors.New("--disposable takes one plain name or path, such as acme/sandbox or /v1/accounts/sandbox, with no wildcard")
	}
	d := &disposable{protected: naming(r.Resources)}
	if d.overlaps(r, base+root) {
		return nil, errOverlap(r, o)
	}
	depth, isPath := strings.Count(own, "/")+1, o.Disposable[0] == '/'
	if len(parts) < depth || len(parts) > depth && !isPath {
		return nil, fmt.Errorf("--disposable %s cannot stand in for %s: give a name with as many parts, or a path that ends in one", o.Disposable, own)
	}
	d.name = strings.Join(parts[len(parts)-depth:], "/")
	if !isPath {
		if root = d.locate(r, o.Providers, own, base); root == "" {
			return nil, fmt.Errorf("no known provider places %s in this register's paths: give --disposable its whole path, such as /v1/accounts/%[1]s", d.name)
		}
	}
	// GitLab spells a project's whole name as one segment.
	for _, slash := range []string{"/", "%2F"} {
		if prefix, ok := strings.CutSuffix(root, "/"+strings.ReplaceAll(d.name, "/", slash)); ok && plainPath(prefix) {
			d.root, d.replaces = root, segmentsBelow(prefix+"/"+strings.ReplaceAll(own, "/", slash), "")
		}
	}
	if d.root == "" {
		return nil, errors.New("--disposable is encoded in part: write it plainly, or with %2F for every slash of the name")
	}
	return d, d.check(r, o, base)
}

// check compares the root with the register's paths. One of another shape, such as /repositories/1, may be
// the register's own resource under another name.
func (d *disposable) check(r *model.Register, o *Options, base string) error {
	fits := false
	for _, call := range patterns(r) {
		segments := segmentsBelow(call.Path, base)
		if rest, ok := below(strings.ToLower("/"+strings.Join(segments, "/")), strings.ToLower(d.root)); ok && d.names(rest) {
			return errOverlap(r, o)
		}
		_, wider, ok := d.rest(segments)
		fits = fits || ok && (!wider || len(segments) >= len(d.replaces) && segments[0] == d.replaces[0])
	}
	if !fits {
		return fmt.Errorf("--disposable %s would stand in for /%s, which no call of the register is under: spell it as the register spells its resource",
			o.Disposable, strings.Join(d.replaces, "/"))
	}
	return nil
}

func errOverlap(r *model.Register, o *Options) error {
	return fmt.Errorf("--disposable %s is, holds or lies within the register's own resource (%s): name one that may be lost",
		o.Disposable, strings.Join(r.Resources, ", "))
}

// naming matches any of the resources as a whole name: acme/billing and acme/billing.git, not acme/billing-test.
func naming(resources []string) *regexp.Regexp {
	names := make([]string, len(resources))
	for i, resource := range resources {
		names[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.Trim(unescape(resource), "/")), `\*`, `\S*`)
	}
	return regexp.MustCompile(`(?i)(^|[^\w-])(` + strings.Join(names, "|") + `)($|[^\w-])`)
}

func (d *disposable) names(text string) bool {
	return d.protected.MatchString(text) || d.protected.MatchString(unescape(text))
}

// overlaps reports whether a path names one of the register's resources, or ends in the parent of one.
func (d *disposable) overlaps(r *model.Register, path string) bool {
	path = strings.ToLower(unescape(path))
	for _, resource := range r.Resources {
		for i, c := range resource {
			if c == '/' && i > 0 && strings.HasSuffix(path, "/"+strings.ToLower(strings.TrimLeft(resource[:i], "/"))) {
				return true
			}
		}
	}
	return d.names(path)
}

// locate finds a path that the register's calls suggest for the name, and that a provider confirms to be it.
func (d *disposable) locate(r *model.Register, providers model.Providers, own, base string) string {
	for _, call := range patterns(r) {
		segments := segmentsBelow(call.Path, base)
		for i := 1; i < min(len(segments), 4); i++ {
			for _, slash := range []string{"/", "%2F"} {
				prefix := "/" + strings.Join(segments[:i], "/") + "/"
				candidate := disposable{replaces: segmentsBelow(prefix+strings.ReplaceAll(own, "/", slash), "")}
				if _, _, ok := candidate.rest(segments); !ok {
					continue
				}
				root := prefix + strings.ReplaceAll(d.name, "/", slash)
				if slices.ContainsFunc(knownProviders(r, providers), func(p model.Provider) bool {
					return p.Locate("GET", route.Clean(root)).Resource == p.Resource(d.name)
				}) {
					return root
				}
			}
		}
	}
	return ""
}

// rest returns what follows the replaced resource in a pattern, if the pattern is about it, and whether a
// wildcard makes the pattern about other resources too.
func (d *disposable) rest(pattern []string) (rest []string, wider, ok bool) {
	for i, own := range d.replaces {
		if i == len(pattern) {
			return nil, false, false
		}
		if pattern[i] == "**" {
			return pattern[i:], true, true
		}
		if !route.Glob(strings.ToLower(route.CleanPattern("/"+pattern[i])), strings.ToLower(route.CleanPattern("/"+own))) {
			return nil, false, false
		}
		wider = wider || strings.Contains(pattern[i], "*")
	}
	return pattern[len(d.replaces):], wider, true
}

// holds reports whether an escaped path is inside. A nil disposable holds nothing.
func (d *disposable) holds(path string) bool {
	if d == nil {
		return false
	}
	path, _, _ = strings.Cut(path, "?")
	_, ok := below(path, d.root)
	return ok
}

var (
	// outward matches the operations that are addressed to one resource and take effect in another place.
	outward = regexp.MustCompile(`(?i)[/:](transfers?|forks?|generate|move|copy|clone|share|import|export|(remote_)?mirrors?|(web)?hooks|integrations|invitations)($|[/:.])`)
	// redirecting matches the body fields by which a write chooses another resource.
	redirecting = regexp.MustCompile(`(?i)(repo|repository|repositories|project|owner|org|organi[sz]ation|namespace|group|tenant|account|destination)[_-]?(ids?|name|path)?$`)
)

// admitWrite is the gate's rule for a register's run.
func (d *disposable) admitWrite(path string, body []byte) error {
	if d == nil {
		return withheld("it writes, and no --disposable resource is named")
	}
	switch rest, inside := below(path, d.root); {
	case !inside:
		return withheld("it writes outside the disposable resource")
	case !plainPath(rest):
		return withheld("its path has an encoded or unusual character, by which a server might resolve it to another place")
	case d.names(path):
		return withheld("its path names the register's own resource")
	case outward.MatchString(rest):
		return withheld("calls such as transfer, fork and webhooks take effect outside the disposable resource")
	case len(body) > 0:
		return d.admitBody(body)
	}
	return nil
}

func (d *disposable) admitBody(body []byte) error {
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(body))
	if err := decoder.Decode(&tree); err != nil || decoder.More() {
		return withheld("its body is not JSON")
	}
	return d.admitValue("", tree)
}

func (d *disposable) admitValue(key string, value any) error {
	text, _ := value.(string)
	switch {
	case d.names(key) || d.names(text):
		return withheld("its body names the register's own resource: write {disposable} there")
	// A server that took the body for a form would find parameters inside a text.
	case methodOverride.MatchString(key) || strings.ContainsAny(text, "?&;") && methodOverride.MatchString(text):
		return withheld("its body asks the server to take it for another method")
	case redirecting.MatchString(key) && text != d.name:
		return withheld("a field of its body, such as an owner or a project id, could send the write to another resource")
	}
	var faults []error
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			faults = append(faults, d.admitValue(key, item))
		}
	case []any:
		for _, item := range value {
			faults = append(faults, d.admitValue("", item))
		}
	}
	return cmp.Or(faults...)
}

// unescape decodes a text as a path, or leaves it as it is if it is none.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func patterns(r *model.Register) []model.CallPattern {
	var all []model.CallPattern
	for _, call := range r.Calls {
		all = append(all, call.CallPattern)
	}
	return append(all, r.Forbidden...)
}

// knownProviders are those that a register may be about.
func knownProviders(r *model.Register, providers model.Providers) []model.Provider {
	if r.Provider != "" {
		return []model.Provider{providers.Provider(r.Provider)}
	}
	return providers.Known()
}
