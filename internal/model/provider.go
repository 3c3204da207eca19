package model

import (
	"regexp"
	"slices"
	"time"
)

// Provider explains one provider's calls and permissions, so that rules need to know none by name.
// Its methods are called from several goroutines.
type Provider interface {
	Traits() Traits

	// Locate resolves a path as the provider would. The path has been through route.Clean or, for a
	// register's pattern, route.CleanPattern; wildcards are then ordinary segments and must survive.
	Locate(method, path string) Location
	// Action, Permission and Resource give the provider's own spelling of what a person typed.
	Action(name string) string
	Permission(name string) string
	Resource(name string) string

	// Needs says which permissions a call takes. Only its Method, Route, Action and Operation matter.
	Needs(call *Call) Need
	// Grant describes a permission that a credential holds.
	Grant(name string) Grant
	// Includes reports whether holding grant gives all of permission.
	Includes(grant, permission string) bool
	// Reduce returns the least that could replace grant and still give the needed permissions, all of
	// which it includes. If nothing less would do, that is grant itself. With none needed, it is the part of the
	// grant whose use no log would show.
	Reduce(grant string, needed []string) []string

	// Neighbours are dangerous calls close to the given one, for a drafted register to forbid.
	Neighbours(call *Call) []CallPattern
}

// PolicyWriter is a Provider whose grants are written as a document, such as an IAM policy.
type PolicyWriter interface {
	// Policy returns the smallest document that allows the calls.
	Policy(calls []DeclaredCall) string
}

// Container is a Provider whose resources hold parts with names of their own, as a bucket holds objects.
type Container interface {
	// Whole returns the resource that a name or a pattern is, or is a part of.
	Whole(resource string) string
}

// PartialLogger is a Provider whose request log can leave out reads, or a service's calls, without saying so.
type PartialLogger interface {
	// ShowsReads reports whether only a log that includes reads would hold the call.
	ShowsReads(call *Call) bool
	// Service names the service that was called, as Token.LastService does.
	Service(call *Call) string
	// Without returns the provider as it is with such a log: Grant hides, and Reduce keeps, what the log leaves out.
	Without(unlogged Unlogged) Provider
}

// Unlogged is what a credential's request log seems to leave out.
type Unlogged struct {
	Reads    bool
	Services []string
}

// Traits are the fixed facts about a provider.
type Traits struct {
	// Name is the provider's name in events and registers, and Title its name in a sentence.
	Name, Title string
	// Grace is how long a revocation may take to spread.
	Grace time.Duration
	// CacheTime is how old the facts in a fresh inventory may be.
	CacheTime time.Duration
	// UseLag is how far an inventory's last use may lie after the last logged call, if that is under a day.
	UseLag time.Duration
	// Machines matches the names that the provider gives to the machine accounts that it makes.
	Machines *regexp.Regexp
	// RevokedError is the Call.Error by which the log says that the credential presented was revoked.
	RevokedError string
	// NotFoundRefuses: the provider answers not-found for what the caller may not see.
	NotFoundRefuses bool
	// NamesOnlyValid: the log names a token on a call only once it has authenticated, or else says it has not.
	NamesOnlyValid bool
	// OwnerGrants: permissions belong to a credential's owner, so the calls of all its credentials use them. An owner
	// is in one organisation, and others may have an owner of its name. A service identity holds its own.
	OwnerGrants bool
	// LogAdvice, InventoryAdvice and ReachAdvice are instructions, without a full stop, on how to get a
	// log of requests, a token inventory, and the resources that a token reaches.
	LogAdvice, InventoryAdvice, ReachAdvice string
	// SessionAdvice says how to end a session, where one cannot be revoked by itself.
	SessionAdvice string
}

// Location is a path split into the part that repeats and the part that does not.
type Location struct {
	// Route keeps the resource's name and folds other variables: /repos/acme/billing/pulls/{pull_number}.
	// A placeholder that may span segments ends in three dots: {path...}.
	Route string
	// Args holds the placeholders' values, joined by route.Separator.
	Args     string
	Resource string
}

// Need is what a call takes. With no permissions and not Free, the call is unmapped.
type Need struct {
	// Permissions each enable the call or, if All, are needed together. Each is the least of its kind.
	Permissions []string
	All         bool
	// Also are coarse scopes that the call exercises although they include none of Permissions.
	Also []string
	// Free: any valid credential may make the call.
	Free bool
	// Write: the call changes something. Secret: it reads a secret.
	Write, Secret bool
	// WritesBranch and Merges mark the two halves of getting a change into a repository.
	WritesBranch, Merges bool
	// OnOrg: the call is on an organisation, which is no part of a credential's reach.
	OnOrg bool
	// Anywhere: declared with no resource, the call may need its grant on everything.
	Anywhere bool
}

// Mapped reports whether the provider knows the call.
func (n Need) Mapped() bool { return n.Free || len(n.Permissions) > 0 }

// Grant describes a permission.
type Grant struct {
	// Implied: it comes with other permissions and cannot be removed, so it is never reported.
	Implied bool
	// Hidden says why the request log cannot show that it is unused, if it cannot.
	Hidden string
	// Opaque: the provider has no table of which calls it enables.
	Opaque bool
	// Opens says, for a coarse scope, what it opens.
	Opens string
}

// Providers finds a provider by name. Unknown names get neutral behaviour.
type Providers interface {
	Provider(name string) Provider
	// Known lists the providers that have knowledge of their own.
	Known() []Provider
}

// Least returns the permissions, sorted, without those that another of them includes.
func Least(p Provider, permissions []string) []string {
	all := Set(slices.Clone(permissions))
	return slices.DeleteFunc(slices.Clone(all), func(permission string) bool {
		return slices.ContainsFunc(all, func(other string) bool {
			return other != permission && p.Includes(other, permission) && (other < permission || !p.Includes(permission, other))
		})
	})
}

// Holds reports whether one of the grants includes the permission.
func Holds(p Provider, grants []string, permission string) bool {
	return slices.ContainsFunc(grants, func(grant string) bool { return p.Includes(grant, permission) })
}
