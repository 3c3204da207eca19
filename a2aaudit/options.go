package a2aaudit

import (
	"fmt"
	"log/slog"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"golang.org/x/time/rate"
)

// Option changes where an [Interceptor] finds a field, or how it reports failures.
// Functions that take a user are called for authenticated users only.
type Option func(*settings)

type settings struct {
	tenant     func(*a2asrv.User) string
	credential func(*a2asrv.User) string
	scopes     func(*a2asrv.User) []string
	skill      func(*a2a.SendMessageRequest) string
	onError    func(error)
}

// WithTenant sets how to find the verified caller's tenant. The default is the
// user's attribute "tenant", "tenant_id", "tid" or "org_id".
func WithTenant(find func(*a2asrv.User) string) Option {
	return func(s *settings) { s.tenant = find }
}

// WithCredential sets how to find the id, never the secret, of the caller's
// credential. The default is the user's attribute "credential_id", "token_id" or "jti".
func WithCredential(find func(*a2asrv.User) string) Option {
	return func(s *settings) { s.credential = find }
}

// WithScopes sets how to find the caller's scopes: nil if they are not known,
// and empty if there are none. The default is the user's attribute "scopes",
// "scope" or "scp", as a list or a string of words.
func WithScopes(find func(*a2asrv.User) []string) Option {
	return func(s *settings) { s.scopes = find }
}

// WithSkill sets how to find the skill that a message asks for; the request's
// Message is never nil. The default is "skill", "skillId" or "skill_id" in the
// message's metadata, else in the request's.
func WithSkill(find func(*a2a.SendMessageRequest) string) Option {
	return func(s *settings) { s.skill = find }
}

// WithErrorHandler sets what is told of each failure; it may be called
// concurrently. The default logs at most one a minute to [slog.Default].
func WithErrorHandler(handle func(error)) Option {
	return func(s *settings) { s.onError = handle }
}

func defaults() settings {
	complaints := &rate.Sometimes{Interval: time.Minute}
	return settings{
		tenant: func(u *a2asrv.User) string {
			return firstText(u.Attributes, "tenant", "tenant_id", "tid", "org_id")
		},
		credential: func(u *a2asrv.User) string {
			return firstText(u.Attributes, "credential_id", "token_id", "jti")
		},
		scopes: attributeScopes,
		skill:  metadataSkill,
		onError: func(err error) {
			complaints.Do(func() { slog.Error("the A2A audit log is incomplete", "error", err) })
		},
	}
}

func metadataSkill(req *a2a.SendMessageRequest) string {
	for _, metadata := range []map[string]any{req.Message.Metadata, req.Metadata} {
		if skill := firstText(metadata, "skill", "skillId", "skill_id"); skill != "" {
			return skill
		}
	}
	return ""
}

func attributeScopes(u *a2asrv.User) []string {
	for _, key := range []string{"scopes", "scope", "scp"} {
		switch value := reflect.ValueOf(u.Attributes[key]); value.Kind() {
		case reflect.String:
			return append([]string{}, strings.Fields(value.String())...)
		case reflect.Slice:
			scopes := make([]string, value.Len())
			for n := range scopes {
				scopes[n] = text(value.Index(n).Interface())
			}
			return scopes
		}
	}
	return nil
}

func firstText(values map[string]any, keys ...string) string {
	for _, key := range keys {
		if found := text(values[key]); found != "" {
			return found
		}
	}
	return ""
}

// text spells an id, whatever type the application or a JSON decoder gave it.
func text(id any) string {
	if named, ok := id.(fmt.Stringer); ok {
		return named.String()
	}
	switch value := reflect.ValueOf(id); {
	case value.Kind() == reflect.String:
		return value.String()
	case value.CanInt(), value.CanUint():
		return fmt.Sprint(id)
	case value.CanFloat():
		return strconv.FormatFloat(value.Float(), 'f', -1, 64)
	}
	return ""
}
