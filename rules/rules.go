// Package rules holds every rule: its explanation beside its check. Checks read the neutral model only.
package rules

import (
	"slices"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Rule is one kind of finding.
type Rule struct {
	model.RuleInfo
	Check func(a *analyze.Access, out *Output)
}

// All lists the rules in the order of the reference.
func All() []Rule {
	return []Rule{
		unusedPermission, unusedCall,

		undeclaredPermission, excessReach, permissionGrowth, grantAfterDenial,
		forbiddenCall, constraintViolation, unregisteredCall, deniedCall, unapprovedCall,
		personalToken, sharedCredential, mixedAuthority, registerWidened, registerLint,

		staleToken, nonExpiringToken, orphanedToken,

		crossTenantAccess, crossTenantAttempt, taskExistenceLeak, taskEnumeration, anonymousAccess, invalidCancel,
		unauthorizedSkill, pushCallback, artifactPolicy, cardExposure, cardVersionMix,

		useAfterRevocation, survivingCredential, revocationNotApplied, useAfterExpiry, revokedTokenRetried,

		sourceSilent,
	}
}

// Reference explains every rule.
func Reference() []model.RuleInfo {
	var reference []model.RuleInfo
	for _, rule := range All() {
		reference = append(reference, rule.RuleInfo)
	}
	return reference
}

// Run applies every rule. An analysis of documents alone gets the rules that need no more.
func Run(a *analyze.Access) *Results {
	results := newResults(a)
	for _, rule := range All() {
		if a.Stored || rule.Basis == model.OnDocuments {
			rule.Check(a, &Output{results: results, rule: rule.RuleInfo})
		}
	}
	if a.Stored {
		checkInputs(a, &Output{results: results, rule: model.RuleInfo{ID: "inputs"}})
	}
	results.finish()
	return results
}

// The controls that each kind of finding is evidence for. The mapping is this project's judgement.
var (
	leastPrivilege = []string{"PCI DSS 7.2.5", "PCI DSS 7.2.5.1", "SOC 2 CC6.3", "ISO 27001 A.5.18", "NIST AC-6", "OWASP NHI5", "OWASP ASI03"}
	privilegeUse   = slices.Concat(leastPrivilege, []string{"ISO 27001 A.8.2", "NIST AC-6(7)"})
	callControls   = []string{"PCI DSS 7.2.5", "SOC 2 CC6.1", "SOC 2 CC7.2", "ISO 27001 A.8.3", "ISO 27001 A.8.16", "OWASP NHI5", "OWASP ASI02"}
	staleControls  = []string{"PCI DSS 7.2.5.1", "PCI DSS 8.6.3", "SOC 2 CC6.2", "ISO 27001 A.5.17", "ISO 27001 A.5.18", "NIST AC-2(3)", "OWASP NHI1", "OWASP NHI7", "OWASP ASI03"}
	tenantControls = []string{"PCI DSS 7.2.5", "SOC 2 CC6.1", "ISO 27001 A.8.3", "OWASP NHI8", "OWASP NHI9", "OWASP ASI03"}
	revokeControls = []string{"PCI DSS 7.2.5.1", "PCI DSS 8.2.5", "SOC 2 CC6.2", "SOC 2 CC6.3", "ISO 27001 A.5.18", "OWASP NHI1", "OWASP ASI03"}
	logControls    = []string{"PCI DSS 10.5.1", "SOC 2 CC7.2", "ISO 27001 A.8.15"}
)
