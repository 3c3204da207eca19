package a2a

import (
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// topLevelExtendedFlags are the 0.3 flag and the ways in which it is renamed without being moved.
var topLevelExtendedFlags = []string{"supportsAuthenticatedExtendedCard", "supportsExtendedAgentCard", "extendedAgentCard"}

// versionMarks holds a phrase for each part of a card that only one version has.
type versionMarks struct {
	earlier, current []string
	// wrappedSchemes are 1.0's, but 0.3 over gRPC has them too, with wrappedSecurity.
	wrappedSchemes, wrappedSecurity bool
}

// versionMix lists the parts of a card that its clients will not understand, being of another version.
func versionMix(card record.Value) []string {
	var m versionMarks
	m.fields(card)
	m.security(card, "")
	for _, skill := range card.Get("skills").Items() {
		m.security(skill, "a skill's ")
	}
	Member(card, "securitySchemes").Each(func(_ string, scheme record.Value) {
		m.wrappedSchemes = m.wrappedSchemes || isWrapped(scheme)
		if isTyped(scheme) {
			m.earlier = append(m.earlier, "a security scheme has a 0.3 type, where 1.0 wraps it in a member such as oauth2SecurityScheme")
		}
	})
	if m.wrappedSchemes && !m.wrappedSecurity {
		m.current = append(m.current, "a security scheme has the 1.0 shape, where 0.3 gives it a type")
	}
	if has(card, "supportedInterfaces") || strings.HasPrefix(Member(card, "protocolVersion").Text(), "1") || !has(card, "url") && len(m.current) > 0 {
		return model.Set(m.earlier)
	}
	return model.Set(m.current)
}

func (m *versionMarks) fields(card record.Value) {
	for _, name := range []string{"url", "preferredTransport", "additionalInterfaces", "protocolVersion"} {
		if has(card, name) {
			m.earlier = append(m.earlier, "top-level "+name+" is from 0.3, where 1.0 has supportedInterfaces")
		}
	}
	for _, name := range topLevelExtendedFlags {
		if has(card, name) {
			m.earlier = append(m.earlier, "top-level "+name+" is from before 1.0, which has capabilities.extendedAgentCard")
		}
	}
	if slices.ContainsFunc(Member(card, "supportedInterfaces").Items(), func(entry record.Value) bool { return has(entry, "transport") }) {
		m.earlier = append(m.earlier, "an interface's transport is from 0.3, where 1.0 has protocolBinding")
	}
	if has(card, "authentication") {
		m.earlier = append(m.earlier, "authentication is from 0.1, where 1.0 has securitySchemes")
	}
	capabilities := card.Get("capabilities")
	if has(capabilities, "stateTransitionHistory") {
		m.earlier = append(m.earlier, "capabilities.stateTransitionHistory is from 0.3, and gone in 1.0")
	}
	if has(capabilities, "extendedAgentCard") {
		m.current = append(m.current, "capabilities.extendedAgentCard is from 1.0, where 0.3 has supportsAuthenticatedExtendedCard")
	}
}

func (m *versionMarks) security(owner record.Value, whose string) {
	for _, entry := range owner.Get("security").Items() {
		m.earlier = append(m.earlier, whose+"security is from 0.3, where 1.0 has securityRequirements")
		m.wrappedSecurity = m.wrappedSecurity || entry.Get("schemes").IsObject()
	}
	for _, entry := range Member(owner, "securityRequirements").Items() {
		m.current = append(m.current, whose+"securityRequirements is from 1.0, where 0.3 has security")
		if schemes := entry.Get("schemes"); schemes.IsObject() {
			entry = schemes
		}
		entry.Each(func(_ string, scopes record.Value) {
			if scopes.IsArray() {
				m.earlier = append(m.earlier, whose+"securityRequirements lists scopes as 0.3 does, where 1.0 has {schemes: {NAME: {list: [...]}}}")
			}
		})
	}
}
