package a2a

import (
	"strconv"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Reasons that tell one refusal from another. The protocol has no name for the last two, so they are gRPC's.
const (
	TaskNotFound     = "TASK_NOT_FOUND"
	InvalidParams    = "INVALID_PARAMS"
	MethodNotFound   = "METHOD_NOT_FOUND"
	Unauthenticated  = "UNAUTHENTICATED"
	PermissionDenied = "PERMISSION_DENIED"
)

// Error returns the 1.0 reason and the outcome of an error given as a name of either version, a JSON-RPC code,
// a gRPC status or an HTTP status. gRPC's OK has no reason. Any other text is returned as it is, with the
// outcome Unknown, since its wording might describe a refusal.
func Error(spelling string) (reason string, outcome model.Outcome) {
	if spelling == "" {
		return "", model.Unknown
	}
	if c := spelling[0]; c == '-' || c >= '0' && c <= '9' {
		if code, err := strconv.Atoi(spelling); err == nil {
			return errorCode(code, spelling)
		}
	}
	var buffer foldBuffer
	name := buffer.fold(spelling)
	if stem := len(name) - len("error"); stem > 0 && string(name[stem:]) == "error" {
		name = name[:stem]
	}
	switch string(name) {
	case "ok":
		return "", model.OK
	case "tasknotfound", "notfound":
		return TaskNotFound, model.NotFound
	case "unauthenticated":
		return Unauthenticated, model.Unauthenticated
	case "permissiondenied", "unauthorized", "forbidden": // The Go SDK's UNAUTHORIZED is its 403.
		return PermissionDenied, model.Denied
	case "tasknotcancelable", "taskcannotbecanceled":
		reason = model.TaskNotCancelable
	case "pushnotificationnotsupported":
		reason = "PUSH_NOTIFICATION_NOT_SUPPORTED"
	case "unsupportedoperation":
		reason = model.UnsupportedOperation
	case "contenttypenotsupported":
		reason = "CONTENT_TYPE_NOT_SUPPORTED"
	case "invalidagentresponse":
		reason = "INVALID_AGENT_RESPONSE"
	case "extendedagentcardnotconfigured", "authenticatedextendedcardnotconfigured":
		reason = "EXTENDED_AGENT_CARD_NOT_CONFIGURED"
	case "extensionsupportrequired":
		reason = "EXTENSION_SUPPORT_REQUIRED"
	case "versionnotsupported":
		reason = "VERSION_NOT_SUPPORTED"
	case "parse", "jsonparse":
		reason = "PARSE_ERROR"
	case "invalidrequest":
		reason = "INVALID_REQUEST"
	case "methodnotfound":
		reason = MethodNotFound
	case "invalidparams", "invalidargument":
		reason = InvalidParams
	case "internal":
		reason = "INTERNAL_ERROR"
	case "server":
		reason = "SERVER_ERROR"
	// Each of these two gRPC statuses stands for several of the protocol's errors.
	case "failedprecondition":
		reason = model.FailedPrecondition
	case "unimplemented":
		reason = "UNIMPLEMENTED"
	default:
		return spelling, model.Unknown
	}
	return reason, model.Failed
}

// errorCode needs no word on the binding, because the three bindings' numbers do not overlap.
func errorCode(code int, spelling string) (reason string, outcome model.Outcome) {
	switch code {
	case 0:
		return "", model.OK
	case -32001, 5, 404:
		return TaskNotFound, model.NotFound
	case -31401, 16, 401: // JSON-RPC has no code for this or the next; these are the Go SDK's.
		return Unauthenticated, model.Unauthenticated
	case -31403, 7, 403:
		return PermissionDenied, model.Denied
	case -32002:
		reason = model.TaskNotCancelable
	case -32003:
		reason = "PUSH_NOTIFICATION_NOT_SUPPORTED"
	case -32004:
		reason = model.UnsupportedOperation
	case -32005:
		reason = "CONTENT_TYPE_NOT_SUPPORTED"
	case -32006:
		reason = "INVALID_AGENT_RESPONSE"
	case -32007:
		reason = "EXTENDED_AGENT_CARD_NOT_CONFIGURED"
	case -32008:
		reason = "EXTENSION_SUPPORT_REQUIRED"
	case -32009:
		reason = "VERSION_NOT_SUPPORTED"
	case -32700:
		reason = "PARSE_ERROR"
	case -32600:
		reason = "INVALID_REQUEST"
	case -32601:
		reason = MethodNotFound
	case -32602, 3:
		reason = InvalidParams
	case -32603, 13:
		reason = "INTERNAL_ERROR"
	case -32000:
		reason = "SERVER_ERROR"
	case 9:
		reason = model.FailedPrecondition
	case 12:
		reason = "UNIMPLEMENTED"
	default:
		if model.OutcomeOf(code) == model.OK {
			return "", model.Unknown // An HTTP success says nothing of the RPC that it carried.
		}
		reason = spelling
	}
	return reason, model.Failed
}
