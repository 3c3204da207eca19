package model

import (
	"strings"
	"time"
)

// Ref is how one input names a credential. Any part may be missing; analysis resolves it.
type Ref struct {
	Provider string `json:"provider,omitempty"`
	Instance string `json:"instance,omitempty"`
	// Type is one of the Type constants, which a provider narrows with a suffix where its ids come from
	// several sequences: "pat/classic".
	Type string `json:"type,omitempty"`
	ID   string `json:"id,omitempty"`
	// Alias is another handle, written "scheme:value", used when ID is missing or matches nothing. It may
	// list several, joined by Or, of which the last names the credential if none matches.
	Alias string `json:"alias,omitempty"`
}

// Or joins the handles of an Alias.
const Or = "\x1e"

// HashAlias is the scheme of a token's hash. An input that shows a hash beside an id ties the two for good.
const HashAlias = "hash:"

// General types of credential.
const (
	TypePAT     = "pat"
	TypeService = "service"
	TypeOAuth   = "oauth"
	TypeRefresh = "refresh"
	TypeSession = "session"
	TypeKey     = "key"
)

// Named reports whether the reference names a credential at all.
func (r Ref) Named() bool { return r.ID != "" || r.Alias != "" }

// GeneralType is Type without a provider's suffix.
func (r Ref) GeneralType() string {
	general, _, _ := strings.Cut(r.Type, "/")
	return general
}

// Label is the provider's own id for the credential, or failing that its alias's value.
func (r Ref) Label() string {
	if r.ID != "" {
		return r.ID
	}
	_, value, _ := strings.Cut(r.Alias[strings.LastIndex(r.Alias, Or)+1:], ":")
	return value
}

// Key identifies a resolved credential.
func (r Ref) Key() string {
	if !r.Named() {
		return ""
	}
	return strings.Join([]string{r.Provider, r.Instance, r.Type, r.Label()}, "\x00")
}

// Moment is a time that may be unknown (the zero value) or known to be never.
type Moment struct {
	Known bool      `json:"known,omitempty"`
	At    time.Time `json:"at,omitzero"`
}

// At is the known moment t. The zero time means never.
func At(t time.Time) Moment { return Moment{Known: true, At: t} }

// Never reports whether the thing is known not to happen.
func (m Moment) Never() bool { return m.Known && m.At.IsZero() }

// State is whether a credential can still be used.
type State string

// States of a credential. An inventory row with no state is live.
const (
	Live    State = "live"
	Revoked State = "revoked"
	Expired State = "expired"
	// Gone: absent from a later complete snapshot.
	Gone State = "gone"
)

// Everything is the resource of a credential whose reach has no limit.
const Everything = "*"

// Token is one row of an inventory.
type Token struct {
	Ref
	// Aliases are further handles by which events and supplements may name it.
	Aliases []string `json:"aliases,omitempty"`
	Name    string   `json:"name,omitempty"`
	Owner   string   `json:"owner,omitempty"`
	// Org is the organisation, account or tenant in which this row's grants hold.
	Org string `json:"org,omitempty"`
	// Permissions and Resources are nil when unknown, and empty when there are none. A permission holds
	// no space; a resource may hold * as a wildcard.
	Permissions []string `json:"permissions"`
	Resources   []string `json:"resources"`
	// Limited: it reaches chosen resources only, even if the row does not list them.
	Limited bool `json:"limited,omitempty"`
	// Created is when it was made, and Approved when Org let it in.
	Created   time.Time `json:"created,omitzero"`
	Approved  time.Time `json:"approved,omitzero"`
	LastUsed  Moment    `json:"-"`
	Expires   Moment    `json:"expires,omitzero"`
	State     State     `json:"state,omitempty"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	Parent    string    `json:"parent,omitempty"`
	// LastService is the service that it called at LastUsed, where the inventory says.
	LastService string `json:"last_service,omitempty"`
	// Bot: the provider marks the owner as a machine account.
	Bot bool `json:"bot,omitempty"`
	// Supplement marks a row that is no credential, but fills in what the rows of those named by
	// Aliases leave unknown.
	Supplement Supplement `json:"supplement,omitempty"`
	// Record is the row's number in its file. Ingestion sets it.
	Record int64 `json:"-"`
}

// Supplement says to how many credentials a supplementary row applies.
type Supplement string

// Kinds of supplement.
const (
	// ForEach applies to every credential that has one of the aliases, as a user's policies do to its keys.
	ForEach Supplement = "each"
	// ForOne applies only if exactly one credential has any of them.
	ForOne Supplement = "one"
)

// Listing is the scope of an inventory. A token's absence means something only within one listing.
type Listing struct {
	Provider string `json:"provider"`
	Instance string `json:"instance,omitempty"`
	Org      string `json:"org,omitempty"`
	Kind     string `json:"kind"`
	// Unscoped: the file does not say whose listing it is, so a later one that shares few rows with it may
	// be another organisation's.
	Unscoped bool `json:"unscoped,omitempty"`
	// MayBeOwn: the same endpoint gives most callers only their own tokens, and one like it a single token.
	MayBeOwn bool `json:"may_be_own,omitempty"`
	// InOrder: a file's rows are in order of time, so a token's last row is its state.
	InOrder bool `json:"in_order,omitempty"`
	// PageSize is the API's default page size, if it pages. A last page of that size or of 100 looks cut short.
	PageSize int `json:"page_size,omitempty"`
}

// Precision says where a snapshot's time came from, and so what order it proves.
type Precision string

// Precisions of a snapshot's time.
const (
	Exact Precision = "exact"
	// Dated proves no order within its day.
	Dated Precision = "date"
	// Modified is a file's modification time, which proves no order at all.
	Modified Precision = "modified"
)

// Taken is when a snapshot was made.
type Taken struct {
	Time      time.Time
	Precision Precision
}

// After reports whether the snapshot was provably made after t.
func (s Taken) After(t time.Time) bool { return s.Precision != Modified && s.Time.After(t) }

// Latest is the last moment at which the snapshot can have been made.
func (s Taken) Latest() time.Time {
	if s.Precision == Dated {
		return s.Time.Add(Day - time.Microsecond)
	}
	return s.Time
}

// Completeness is what an inventory file says of itself.
type Completeness string

// What a file can say. Most say nothing.
const (
	Complete   Completeness = "complete"
	Incomplete Completeness = "incomplete"
)

// Page is the part of one snapshot that one file holds.
type Page struct {
	Listing      Listing
	Taken        Taken
	Completeness Completeness
	Tokens       []Token
}

// ByID spells an organisation or resource that an input names only by number. It holds no slash, so it
// can stand in a path or a resource until a Name resolves it.
func ByID(kind, id string) string { return string(AppendByID(nil, kind, id)) }

// AppendByID appends a ByID spelling to a buffer.
func AppendByID(buffer []byte, kind, id string) []byte {
	return append(append(append(append(append(buffer, '<'), kind...), '#'), id...), '>')
}

// Name ties a ByID spelling to the name that people use.
type Name struct {
	Provider, ID, Name string
}

// TaskOwner says whose an A2A task is.
type TaskOwner struct {
	Provider, Task, Principal, Tenant string
}
