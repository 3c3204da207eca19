package a2a

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
)

// Formats returns the agent card format.
func Formats() []ingest.Format {
	return []ingest.Format{{
		Name: "agent-card", Class: model.ClassDocument, Detect: isCard,
		Open: func(source ingest.Source) ingest.RecordReader {
			return func(rec record.Value, out *ingest.Output) error {
				err := readCard(rec, source.Path, out)
				if err != nil {
					// What was found in this file before must not pass for mended.
					out.Broken()
				}
				return err
			}
		},
	}}
}

// Member returns an object's member by its camelCase name, or else in the snake_case that ProtoJSON also
// allows and the Python SDK's models use.
func Member(object record.Value, name string) record.Value {
	if value := object.Get(name); value.Present() {
		return value
	}
	var snake strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return object.Get(snake.String())
}

func has(object record.Value, name string) bool { return !Member(object, name).Null() }

// isCard asks for no one field, so that a card which lacks a required one is still checked or reported.
func isCard(rec record.Value) bool {
	if rec.Get("skills").IsArray() {
		return rec.Get("capabilities").IsObject() || rec.Has("name", "url", "version") || has(rec, "supportedInterfaces") ||
			has(rec, "protocolVersion") || has(rec, "defaultInputModes") || has(rec, "securitySchemes")
	}
	return rec.Has("name") && (has(rec, "supportedInterfaces") || has(rec, "defaultInputModes") || rec.Has("url", "capabilities") && has(rec, "protocolVersion"))
}

func readCard(rec record.Value, file string, out *ingest.Output) error {
	if !isCard(rec) {
		return errors.New("not an agent card, as others in this file are")
	}
	skills := rec.Get("skills")
	if !skills.Null() && !skills.IsArray() {
		return errors.New("the card's skills must be a list")
	}
	card := model.Card{
		Name: kept(rec.Get("name")), File: file, Line: int(out.Line()), Extended: namedExtended(file),
		Secrets: model.Set(secretKinds(nil, "", rec)), VersionMix: versionMix(rec),
	}
	if card.Name == "" {
		return errors.New("the card has no name")
	}
	card.OffersExtended = Member(rec.Get("capabilities"), "extendedAgentCard").True() ||
		slices.ContainsFunc(topLevelExtendedFlags, func(name string) bool { return Member(rec, name).True() })
	checkSchemes(rec, out)
	required := requirements(rec, out)
	card.Secured = required.secured() || len(required) == 0 && securedBeforeSchemes(rec)

	inherited := required.scopes()
	for _, item := range skills.Items() {
		skill := model.CardSkill{ID: kept(item.Get("id")), Name: kept(item.Get("name")), Scopes: inherited}
		if !item.IsObject() {
			skill.ID = kept(item)
		}
		if skill.ID == "" && skill.Name == "" {
			out.Problem("a skill", errors.New("it has no id"))
			continue
		}
		if own := requirements(item, out); len(own) > 0 {
			skill.Scopes = own.scopes()
		}
		card.Skills = append(card.Skills, skill)
	}
	out.Documents(model.Documents{Cards: []model.Card{card}})
	return nil
}

func kept(v record.Value) string { return secrets.Redact(strings.TrimSpace(v.Text())) }

// namedExtended wants the word at the end of a name, so that the public card of an agent called
// extended-warranty is still judged as public.
func namedExtended(file string) bool {
	file = strings.ToLower(file)
	words := strings.FieldsFunc(path.Base(file), func(r rune) bool { return !unicode.IsLetter(r) })
	name := strings.Join(words, "")
	for _, suffix := range []string{"json", "card", "agent"} {
		name = strings.TrimSuffix(name, suffix)
	}
	negated := strings.HasSuffix(name, "nonextended") || strings.HasSuffix(name, "notextended") || strings.HasSuffix(name, "unextended")
	return strings.HasSuffix(name, "extended") && !negated || path.Base(path.Dir(file)) == "extended"
}

// secretKinds looks at each string with its escapes undone, and behind its key, by which some secrets are known.
func secretKinds(kinds []string, key string, v record.Value) []string {
	switch {
	case v.IsObject():
		v.Each(func(name string, child record.Value) {
			const longestCue = 64
			kinds = secretKinds(append(kinds, secrets.Kinds(name)...), name[max(len(name)-longestCue, 0):], child)
		})
	case v.IsArray():
		for _, item := range v.Items() {
			kinds = secretKinds(kinds, key, item)
		}
	default:
		kinds = append(kinds, secrets.Kinds(key+": "+v.Text())...)
	}
	return kinds
}
