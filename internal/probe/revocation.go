package probe

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// ForRevocation plans to repeat a read that an earlier run made with the same token. Without that run a 401
// would prove nothing: a mistyped token gets one too.
func ForRevocation(r *model.Register, o Options) (*Plan, error) {
	p, err := newPlan(model.ProbeOfRevocation, o)
	if err == nil {
		err = p.checkTokens()
	}
	if err != nil {
		return nil, err
	}
	p.record.Task, p.record.Provider = r.Task, r.Provider
	for _, earlier := range saved(o.Dir) {
		if earlier.Task != p.scrub(r.Task) || earlier.Target != p.record.Target || earlier.Fingerprint != fingerprint(p.options.Token, earlier.ID) {
			continue
		}
		for _, check := range earlier.Checks {
			if method, target, _ := strings.Cut(check.Call, " "); check.Repeatable {
				p.steps = []step{{call: check.Call, expectation: "the token is no longer accepted", run: func(ctx context.Context) result {
					return p.revoked(ctx, method, target)
				}}}
				return p, nil
			}
		}
	}
	return nil, fmt.Errorf("no run in %s shows this token reading something private at %s: probe the register with it first, then revoke it",
		filepath.Join(o.Dir, folder), p.record.Target)
}

// revoked looks until the token is dead or the grace is over.
func (p *Plan) revoked(ctx context.Context, method, target string) result {
	for deadline := time.Now().Add(p.options.Grace); ; {
		last := !time.Now().Before(deadline)
		found := p.dead(ctx, method, target)
		if found.verdict != model.ProbeFailed || last {
			return found
		}
		if !p.pause(ctx) {
			found.verdict, found.reason = model.ProbeInconclusive, "the token still worked when the run was interrupted, within the grace"
			return found
		}
	}
}

func (p *Plan) dead(ctx context.Context, method, target string) result {
	r := p.gate.send(ctx, p.options.Token, method, target, nil)
	switch {
	case r.status == http.StatusUnauthorized:
		return r.judged(model.ProbePassed, "the revocation is confirmed: the token no longer authenticates")
	case r.status == http.StatusNotFound:
		return r.judged(model.ProbeInconclusive, "not found: a live token gets that too, once the resource is gone")
	case !r.ok() && !r.forbidden():
		return r.undecided()
	}
	// Some APIs answer 403 to a token that they do not know, so ask what such a token gets.
	switch void := p.gate.send(ctx, "void-"+p.record.ID, method, target, nil); {
	case r.ok() && void.ok():
		return r.judged(model.ProbeInconclusive, "the read now succeeds with any token, so it says nothing of this one")
	case r.ok():
		return r.judged(model.ProbeFailed, "the revocation failed: the token still works")
	case void.status == http.StatusUnauthorized:
		return r.judged(model.ProbeFailed, "the revocation failed: the token lost this access, but still authenticates")
	}
	return r.judged(model.ProbeInconclusive, "it was refused, but this server does not tell a dead token from a live one that lost this access")
}
