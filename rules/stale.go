package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

var staleToken = Rule{
	RuleInfo: model.RuleInfo{
		ID: "stale-token", Category: model.StaleTokens, Severity: model.Medium, Basis: model.OnGrants,
		Title: "A live token is not being used",
		Fires: "A live token was idle for `stale_after`, or never used and older than `never_used_after`. Last use is the later of inventory " +
			"and log. Idleness counts up to the snapshot's time, and further only over days that logs cover.",
		NotWhen:  "It is expired or revoked; or its last use is unknown and the logs are too short.",
		Why:      "Nobody notices the theft of a token that nobody uses.",
		Fix:      "Revoke it.",
		Controls: staleControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			idle := c.Idleness
			if idle.Lacking != "" {
				out.Undecided(c, idle.Lacking)
			}
			if !idle.Stale {
				continue
			}
			f, last, days := onWhole(about(c), c), c.LastUsed(), model.Count(int(idle.For/model.Day), "day")
			switch {
			case idle.Never:
				f.Summary = fmt.Sprintf("%s is live and was never used in the %s since %s.", c.Title(), days, model.Date(cmp.Or(c.Born(), c.FirstSeen)))
			case last.Known:
				f.Summary = fmt.Sprintf("%s is live and has been idle for %s, since %s.", c.Title(), days, model.Date(last.At))
			default:
				f.Summary = fmt.Sprintf("%s is live and made no call in %s of logs.", c.Title(), days)
			}
			if c.LoggedUse != nil {
				f.Evidence = append(f.Evidence, c.LoggedUse.LastEvidence("its last logged call"))
			}
			// Logs alone miss some kinds of use, and an old inventory misses what came after it.
			if !c.ListedUse.Known || idle.Unseen > a.Thresholds.MaxLogAge.Duration {
				f.Confidence = model.Likely
			}
			f.Fix = fmt.Sprintf("Revoke %s%s.", c.Title(), askOwner(c))
			out.Report(f)
		}
	},
}

func askOwner(c *analyze.Credential) string {
	owner := c.Team()
	if owner == "" && !c.Bot && c.Owner != c.Name {
		owner = c.Owner
	}
	if owner != "" {
		return ", after asking " + owner + " whether a rare job needs it"
	}
	return ""
}

const longestLife = 366 * model.Day

var nonExpiringToken = Rule{
	RuleInfo: model.RuleInfo{
		ID: "non-expiring-token", Category: model.StaleTokens, Severity: model.Low, Basis: model.OnGrants,
		Title:    "An agent's token never expires",
		Fires:    "A live, bound personal access token never expires, or lives over 366 days. Other tokens' expiry is a column of the credentials sheet.",
		NotWhen:  "It is already stale, or its expiry is unknown.",
		Why:      "Expiry is the only revocation that happens without anyone remembering.",
		Fix:      "Replace it with one that expires within a year.",
		Controls: staleControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			if !grantsJudged(c) || !c.Bound() || c.GeneralType() != model.TypePAT || c.Idleness.Stale {
				continue
			}
			f := onWhole(judged(c), c)
			switch life := c.Expires.At.Sub(cmp.Or(c.Born(), c.FirstSeen)); {
			case !c.Expires.Known:
				out.Undecided(c, "its expiry is unknown: "+c.Provider.Traits().InventoryAdvice)
				continue
			case c.Expires.Never():
				f.Summary = c.Title() + " never expires."
			case life.Truncate(model.Day) > longestLife:
				f.Summary = fmt.Sprintf("%s lives for %s, until %s.", c.Title(), model.Count(int(life/model.Day), "day"), model.Date(c.Expires.At))
			default:
				continue
			}
			f.Fix = fmt.Sprintf("Replace %s with a token that expires within a year, or with short-lived tokens.", c.Title())
			out.Report(f)
		}
	},
}

var orphanedToken = Rule{
	RuleInfo: model.RuleInfo{
		ID: "orphaned-token", Category: model.StaleTokens, Severity: model.High, Basis: model.OnGrants,
		Title:    "A live token's owner is gone",
		Fires:    "A live token's owner was disabled or removed.",
		NotWhen:  "The owner came back, or the token is reported as `use-after-revocation`.",
		Why:      "Removing a person does not always remove their tokens, and nobody is left to answer for them.",
		Fix:      "Revoke it, and give any task that needs it a service identity.",
		Controls: append(slices.Clip(staleControls), "PCI DSS 8.2.5"),
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			r := c.OwnerDisabled
			if c.Live() && c.Listed != nil && c.Owner == "" && !c.Bot && c.GeneralType() == model.TypePAT {
				out.Undecided(c, "the inventory does not say whose it is: add owner")
			}
			if r == nil || !c.Live() || !c.Known() || slices.ContainsFunc(c.Revocations, func(r *analyze.Revocation) bool { return len(r.Succeeded) > 0 }) {
				continue
			}
			f := onWhole(about(c), c)
			f.FirstSeen, f.Evidence = r.At, append(f.Evidence, r.Evidence)
			if c.Listed == nil || !c.Listed.Until.Taken.Latest().After(r.At) {
				f.Confidence, f.LastSeen = model.Likely, r.At
			}
			f.Summary = fmt.Sprintf("%s is still live, but its owner %s was disabled or removed on %s.", c.Title(), c.Owner, model.Date(r.At))
			f.Fix = fmt.Sprintf("Revoke %s, and give any task that needs it a service identity.", c.Title())
			out.Report(f)
		}
	},
}
