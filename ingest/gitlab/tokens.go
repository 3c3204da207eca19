package gitlab

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

const defaultPageSize = 20

var tokenColumns = record.NewColumns(append([]string{
	"provider", "id", "name", "user_id", "scopes", "revoked", "active", "created_at", "last_used_at", "expires_at",
	"access_level", "resource_type", "resource_id", "resource_path", "granular", "granular_scopes",
}, ingest.StatedKeys...)...)

// isToken does not claim deploy tokens, which have neither active nor user_id, and ids of their own.
func isToken(rec record.Value) bool {
	return rec.Has("id", "revoked") && rec.HasAny("scopes", "granular_scopes") && rec.HasAny("active", "user_id") && !rec.Has("provider")
}

func openListing(ingest.Source) ingest.RecordReader {
	return func(rec record.Value, out *ingest.Output) error {
		t, listing, err := readToken(rec, rec.Get("resource_path").Text(), out)
		if err != nil {
			return err
		}
		// Only the reply to a creation or a rotation holds the secret, and that is no listing.
		if !rec.Get("token").Blank() {
			out.Incomplete()
		}
		out.Stated(rec)
		out.Token(listing, t)
		return nil
	}
}

// readToken reads a token and the listing that it belongs in. path is its group's or project's, if known.
func readToken(rec record.Value, path string, out *ingest.Output) (model.Token, model.Listing, error) {
	// A file does not say whether it lists one user's tokens or the instance's.
	listing := model.Listing{Provider: Name, Kind: "personal-tokens", Unscoped: true, MayBeOwn: true, PageSize: defaultPageSize}
	id, err := rec.Get("id").ID()
	switch {
	case err != nil:
		return model.Token{}, listing, fmt.Errorf("id: %w", err)
	case !isToken(rec) || !isNumber(id):
		return model.Token{}, listing, errors.New("not an access token, which has a numeric id, scopes and revoked: if it is an error reply, fetch the page again")
	}
	t := model.Token{
		Ref: accessToken(id), Name: rec.Get("name").Text(), Owner: numberOf(kindUser, rec, "user_id", out),
		Permissions: rec.Get("scopes").List(), Created: out.Time("created_at", rec.Get("created_at")),
		// A token dies at the start of its expiry date, in UTC.
		Expires: out.Moment("expires_at", rec.Get("expires_at")), LastUsed: out.Moment("last_used_at", rec.Get("last_used_at")),
	}
	switch active := rec.Get("active"); {
	case rec.Get("revoked").True():
		t.State = model.Revoked
	case !active.Blank() && !active.True():
		t.State = model.Expired
	default:
		t.State = model.Live
	}

	// The personal listing of an administrator holds project and group tokens too, without these fields. So
	// their absence leaves the reach unknown.
	kind, path := strings.ToLower(rec.Get("resource_type").Text()), fullPath(path)
	if t.Bot = kind != "" || path != "" || !rec.Get("access_level").Blank(); t.Bot {
		listing.Kind, listing.MayBeOwn = "resource-tokens", false
	}
	if kind == kindProject || kind == kindGroup {
		number := numberOf(kind, rec, "resource_id", out)
		if number != "" && path != "" {
			out.Name(model.Name{Provider: Name, ID: number, Name: path})
		}
		listing.Kind, listing.Org = kind+"-tokens", cmp.Or(number, path)
		if listing.Unscoped = listing.Org == ""; !listing.Unscoped {
			t.Resources = []string{reach(kind, cmp.Or(path, number))}
		}
	}
	if rec.Get("granular").True() || slices.Contains(t.Permissions, "granular") || len(rec.Get("granular_scopes").Decoded().Items()) > 0 {
		readFineGrained(rec.Get("granular_scopes").Decoded(), &t, out)
	}
	return t, listing, nil
}

// numberOf reads an optional id as a ByID spelling.
func numberOf(kind string, rec record.Value, field string, out *ingest.Output) string {
	id, err := rec.Get(field).ID()
	out.Problem(field, err)
	return byID(kind, id)
}

// reach is what a grant on a project or a group covers.
func reach(kind, name string) string {
	if kind == kindProject {
		return name
	}
	return name + "/*"
}

// readFineGrained sets a fine-grained token's permissions and reach: the union over its scopes. Not every
// listing includes them, and then both are unknown.
func readFineGrained(scopes record.Value, t *model.Token, out *ingest.Output) {
	if t.Permissions = nil; !scopes.IsArray() {
		return
	}
	t.Permissions, t.Resources = []string{}, []string{}
	known := true
	for _, scope := range scopes.Items() {
		t.Permissions = append(t.Permissions, scope.Get("permissions").List()...)
		project, group := numberOf(kindProject, scope, "project_id", out), numberOf(kindGroup, scope, "group_id", out)
		switch access := scope.Get("access").Text(); {
		case access == "all_memberships" || access == "instance":
			t.Resources = append(t.Resources, model.Everything)
		case access == "personal_projects" && t.Owner != "":
			t.Resources = append(t.Resources, reach(kindUser, t.Owner))
		case project != "":
			t.Resources = append(t.Resources, reach(kindProject, project))
		case group != "":
			t.Resources = append(t.Resources, reach(kindGroup, group))
		case access != "user": // That is the user's own account, and no project.
			known = false
		}
	}
	if !known && !slices.Contains(t.Resources, model.Everything) {
		t.Resources = nil
	}
}

// isTokenReply recognises a recorded exchange with the API whose reply is a token.
func isTokenReply(rec record.Value) bool {
	return rec.Has("method", "status") && strings.Contains(rec.Get("url").Text(), apiRoot+"/") && isToken(rec.Get("body"))
}

// openReplies reads recorded exchanges, in order. They show single tokens, so absence from them means nothing.
func openReplies(ingest.Source) ingest.RecordReader {
	listing := model.Listing{Provider: Name, Kind: "token-replies", InOrder: true}
	seen := map[string]model.Token{}
	return func(rec record.Value, out *ingest.Output) error {
		out.Incomplete()
		status, err := rec.Get("status").Int()
		if err != nil {
			return fmt.Errorf("status: %w", err)
		}
		at := locate(route.Clean(rec.Get("url").Text()))
		call := model.Event{Args: at.Args, Call: model.Call{
			Method: strings.ToUpper(rec.Get("method").Text()), Route: at.Route, Status: int(status), Outcome: model.OutcomeOf(int(status)),
		}}
		if call.Call.Method == http.MethodDelete || call.Call.Method == http.MethodPost {
			if change, ok := changeBy(&call, false); ok && seen[change.Actor.ID].Named() {
				t := seen[change.Actor.ID]
				t.State = model.Revoked
				seen[t.ID] = t
				out.Token(listing, t)
			}
		}
		if strings.HasPrefix(at.Resource, "<") || !strings.Contains(at.Route, "/access_tokens") {
			at.Resource = ""
		}
		for _, item := range rec.Get("body").Items() {
			if !isToken(item) {
				continue
			}
			t, _, err := readToken(item, at.Resource, out)
			if err != nil {
				return err
			}
			// A project or group token describes itself as a personal one.
			if earlier := seen[t.ID]; earlier.Bot && !t.Bot {
				t.Bot, t.Resources = true, earlier.Resources
			}
			seen[t.ID] = t
			out.Token(listing, t)
		}
		return nil
	}
}
