package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// cardFault is something wrong with a card, and how to mend it.
type cardFault struct{ what, fix, resource string }

// checkCards reports one finding for each agent in whose cards faultsOf finds something.
func checkCards(a *analyze.Access, out *Output, summary string, faultsOf func(*model.Card) []cardFault) {
	cards := slices.SortedStableFunc(slices.Values(a.Documents.Cards), func(x, y model.Card) int { return strings.Compare(x.File, y.File) })
	for _, cards := range groupBy(cards, func(c model.Card) (string, bool) { return analyze.AgentKey(c.Name), true }) {
		agent := analyze.AgentKey(cards[0].Name)
		f := &model.Finding{Provider: agent, Subject: model.Subject{Parts: []string{agent}}}
		var faults []cardFault
		for _, card := range cards {
			for _, fault := range faultsOf(&card) {
				faults, f.Evidence = append(faults, fault), append(f.Evidence, model.Evidence{File: card.File, Record: int64(max(card.Line, 1)), What: fault.what})
			}
		}
		if len(faults) == 0 {
			continue
		}
		says := distinct(faults, func(c cardFault) string { return c.what })
		f.Count, f.Resource = int64(len(says)), model.List(distinct(faults, func(c cardFault) string { return c.resource }))
		f.Summary = fmt.Sprintf(summary, cards[0].Name, strings.Join(says, "; "))
		f.Fix = fmt.Sprintf("In %s, %s.", model.List(distinct(f.Evidence, func(e model.Evidence) string { return e.File })),
			strings.Join(distinct(faults, func(c cardFault) string { return c.fix }), "; "))
		out.Report(f)
	}
	for _, card := range a.Agents.LostCards {
		out.UndecidedFor(card.Name, "a card that has a finding is gone or does not load: mend it, or fetch it again", card.File)
	}
	for _, agent := range a.Agents.Called {
		if !slices.ContainsFunc(agent.Cards, func(c *model.Card) bool { return !c.Extended }) {
			out.Note(agent.Name, "no public card has this agent's name: save its /.well-known/agent-card.json in the workspace")
		}
	}
}

var cardExposure = Rule{
	RuleInfo: model.RuleInfo{
		ID: "card-exposure", Category: model.CrossTenant, Severity: model.High, Basis: model.OnDocuments,
		Title:    "An agent's public card gives too much away",
		Fires:    "A public card lists one of the policy's `private_skills` or holds a secret, or offers an extended card with no security requirement.",
		NotWhen:  "The file's name or folder says that it is the extended card.",
		Why:      "Anyone can fetch the public card, and the extended one is protected only by what the public one requires.",
		Fix:      "Move private skills to the extended card, require authentication for it, and rotate any secret.",
		Controls: exposureControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		checkCards(a, out, "The public card of %s %s.", func(card *model.Card) (faults []cardFault) {
			if card.Extended {
				return nil
			}
			private := a.Policy(card.Name).PrivateSkills
			for _, id := range private {
				if slices.ContainsFunc(card.Skills, func(s model.CardSkill) bool { return isSkill(s, id) }) {
					faults = append(faults, cardFault{"lists the private skill " + id, "move " + id + " to the extended card", id})
				}
			}
			for _, kind := range card.Secrets {
				faults = append(faults, cardFault{"holds a secret (" + kind + ")", "remove the secret and rotate it", kind})
			}
			if card.OffersExtended && !card.Secured {
				faults = append(faults, cardFault{
					"offers an extended card with no security requirement", "add a security requirement with no empty alternative", "extended card",
				})
			}
			if len(private) == 0 && card.OffersExtended {
				out.Note(analyze.AgentKey(card.Name), "the agent has an extended card, but nothing says which skills are private: add private_skills to its policy", card.File)
			}
			return faults
		})
	},
}

var cardVersionMix = Rule{
	RuleInfo: model.RuleInfo{
		ID: "card-version-mix", Category: model.CrossTenant, Severity: model.Low, Basis: model.OnDocuments,
		Title:    "An agent's card mixes protocol versions",
		Fires:    "A card mixes 1.0 and earlier fields, such as a top-level extended-card flag, or `security` beside 1.0 schemes.",
		NotWhen:  "It is a clean card of either version.",
		Why:      "A client ignores the fields that its version lacks, so it may see no security requirement where one is meant.",
		Fix:      "Write the whole card in one version.",
		Controls: identityControls,
	},
	Check: func(a *analyze.Access, out *Output) {
		checkCards(a, out, "The card of %s mixes protocol versions: %s.", func(card *model.Card) (faults []cardFault) {
			for _, phrase := range card.VersionMix {
				faults = append(faults, cardFault{what: phrase, fix: "write each of these fields as the version of the rest of the card does"})
			}
			return faults
		})
	},
}
