package aws

import (
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// outcomeOf reads an errorCode. An error that may come before authorization, such as a bad parameter, is not use.
func outcomeOf(code string) (model.Outcome, model.Flags) {
	if code == "" {
		return model.OK, 0
	}
	code = strings.TrimSuffix(strings.TrimPrefix(code, "Client."), "Exception")
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(code, part) })
	}
	switch code {
	case "UnauthorizedOperation", "AuthorizationError", "Unauthorized", "UnauthorizedAccess", "Forbidden", "VpceAccessDenied":
		return model.Denied, 0
	case "InvalidClientTokenId", "InvalidAccessKeyId", "ExpiredToken", "InvalidToken", "UnrecognizedClient",
		"SignatureDoesNotMatch", "InvalidSignature", "AuthFailure", "FailedAuthentication":
		return model.Unauthenticated, 0
	case "DryRunOperation":
		return model.Failed, model.Authorized
	}
	switch {
	case strings.HasPrefix(code, "AccessDenied"):
		return model.Denied, 0
	case has("Throttl", "TooManyRequests", "RequestLimitExceeded", "SlowDown"):
		return model.Failed, model.RateLimited
	case has("NotFound", "NoSuch", "DoesNotExist", "NonExistent"):
		return model.NotFound, model.Authorized
	}
	return model.Failed, 0
}

// lackedAction returns the action that a refusal's message names. It may not be the call's own: iam:PassRole.
func lackedAction(message string) string {
	_, rest, _ := strings.Cut(message, "not authorized to perform: ")
	if action, _, _ := strings.Cut(rest, " "); action != "" {
		return actions().byName[strings.ToLower(action)].name
	}
	return ""
}
