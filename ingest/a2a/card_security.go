package a2a

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// The five security schemes: 1.0 wraps each in a member, and 0.3 gives it a type.
var (
	schemeWrappers = []string{"apiKeySecurityScheme", "httpAuthSecurityScheme", "oauth2SecurityScheme", "openIdConnectSecurityScheme", "mtlsSecurityScheme"}
	schemeTypes    = []string{"apiKey", "http", "oauth2", "openIdConnect", "mutualTLS"}
)

func isWrapped(scheme record.Value) bool {
	return slices.ContainsFunc(schemeWrappers, func(name string) bool { return has(scheme, name) })
}

func isTyped(scheme record.Value) bool {
	return slices.ContainsFunc(schemeTypes, func(name string) bool { return strings.EqualFold(name, scheme.Get("type").Text()) })
}

func checkSchemes(card record.Value, out *ingest.Output) {
	Member(card, "securitySchemes").Each(func(name string, scheme record.Value) {
		if !isWrapped(scheme) && !isTyped(scheme) {
			out.Problem("a security scheme", fmt.Errorf("%s is none of %s", record.Quote(name), strings.Join(schemeTypes, ", ")))
		}
	})
}

// alternative is one way in which a caller may be let in: by all of its schemes, with all of its scopes.
type alternative struct {
	schemes int
	scopes  []string
}

type alternatives []alternative

// requirements reads those of a card or a skill, under either version's key and in any of the three shapes:
// {NAME: [scope]}, {schemes: {NAME: [scope]}} and {schemes: {NAME: {list: [scope]}}}.
func requirements(owner record.Value, out *ingest.Output) alternatives {
	var all alternatives
	for _, entry := range slices.Concat(Member(owner, "securityRequirements").Items(), owner.Get("security").Items()) {
		if !entry.IsObject() {
			out.Problem("a security requirement", errors.New("write an object that names schemes"))
			continue
		}
		if schemes := entry.Get("schemes"); schemes.IsObject() || schemes.Present() && schemes.Null() {
			entry = schemes
		}
		var one alternative
		entry.Each(func(_ string, scopes record.Value) {
			if one.schemes++; scopes.IsObject() {
				scopes = scopes.Get("list")
			}
			for _, scope := range scopes.List() {
				one.scopes = append(one.scopes, secrets.Redact(scope))
			}
		})
		all = append(all, one)
	}
	return all
}

// secured follows OpenAPI, where an alternative with no scheme admits anyone.
func (all alternatives) secured() bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(one alternative) bool { return one.schemes == 0 })
}

func (all alternatives) scopes() [][]string {
	var lists [][]string
	for _, one := range all {
		lists = append(lists, model.Set(one.scopes))
	}
	return lists
}

// securedBeforeSchemes reads the authentication member that 0.1 cards have in place of requirements.
func securedBeforeSchemes(card record.Value) bool {
	schemes := card.Get("authentication", "schemes").List()
	return len(schemes) > 0 && !slices.ContainsFunc(schemes, func(name string) bool {
		return strings.EqualFold(name, "public") || strings.EqualFold(name, "none")
	})
}
