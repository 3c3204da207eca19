package model

// Policy is the access policy of one A2A agent.
type Policy struct {
	Agent         string                 `yaml:"agent,required" doc:"The provider name on the agent's events, or its card's name."`
	Boundary      string                 `yaml:"boundary" enum:"tenant,principal" doc:"What a task must not cross. The default is tenant."`
	Operators     []string               `yaml:"operators" doc:"Principals that may cross the boundary."`
	PrivateSkills []string               `yaml:"private_skills" doc:"Skills that the public card must not list."`
	Skills        map[string]SkillPolicy `yaml:"skills" doc:"Who may use each skill."`
	Push          PushPolicy             `yaml:"push" doc:"Where callbacks may go."`
	Artifacts     ArtifactPolicy         `yaml:"artifacts" doc:"What the agent may return."`

	File string `yaml:"-" json:"-"`
	Line int    `yaml:",line" json:"-"`
}

// ByPrincipal reports whether tasks are private to their creator even within a tenant.
func (p *Policy) ByPrincipal() bool { return p.Boundary == "principal" }

// SkillPolicy limits a skill to some callers.
type SkillPolicy struct {
	Scopes     []string `yaml:"scopes" doc:"The caller needs all of these."`
	Principals []string `yaml:"principals" doc:"The caller must be one of these."`
	Tenants    []string `yaml:"tenants" doc:"The caller must belong to one of these."`
}

// PushPolicy limits callbacks.
type PushPolicy struct {
	AllowHosts []string `yaml:"allow_hosts" doc:"Hosts that may receive callbacks. * is a wildcard."`
}

// ArtifactPolicy limits what an agent returns.
type ArtifactPolicy struct {
	MaxBytes   int64    `yaml:"max_bytes" doc:"The largest artifact allowed."`
	MediaTypes []string `yaml:"media_types" doc:"The media types allowed. * is a wildcard."`
}

// Card is what the rules need from an A2A agent card. Its text is redacted.
type Card struct {
	Name string
	File string
	Line int
	// Extended: the file's path says that this is the card served only to authenticated callers. Nothing in a
	// card does, so every other card counts as public.
	Extended bool
	// OffersExtended: the agent says that it serves an extended card.
	OffersExtended bool
	// Secured: the card has security requirements, and none of the alternatives lets in an anonymous caller.
	Secured bool
	Skills  []CardSkill
	// Secrets are the kinds of secret found anywhere in the card, sorted.
	Secrets []string
	// VersionMix has a phrase for each field that belongs to another protocol version than the rest of the card.
	VersionMix []string
}

// CardSkill is a skill that a card lists.
type CardSkill struct {
	ID, Name string
	// Scopes are alternatives: a caller needs every scope of any one of them, so an empty one admits every
	// caller, as does having none. They are the card's own where the skill states none.
	Scopes [][]string
}
