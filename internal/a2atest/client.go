package a2atest

import (
	"iter"
	"net/http"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

// Bindings are the protocols that a server speaks.
var Bindings = []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON}

// Client returns a real a2a-go client that calls the server as caller, over one of Bindings.
func (s *Server) Client(t testing.TB, caller Caller, binding a2a.TransportProtocol) *a2aclient.Client {
	t.Helper()
	web := &http.Client{Transport: bearer{token: caller.Token, next: s.http.Client().Transport}}
	transport := a2aclient.WithJSONRPCTransport(web)
	if binding == a2a.TransportProtocolHTTPJSON {
		transport = a2aclient.WithRESTTransport(web)
	}
	client, err := a2aclient.NewFromCard(t.Context(), s.Card, a2aclient.WithDefaultsDisabled(), transport)
	if err != nil {
		t.Fatalf("connecting over %s: %v", binding, err)
	}
	return client
}

// Send sends a message that must succeed, and returns its task.
func Send(t testing.TB, client *a2aclient.Client, req *a2a.SendMessageRequest) *a2a.Task {
	t.Helper()
	result, err := client.SendMessage(t.Context(), req)
	task, ok := result.(*a2a.Task)
	if err != nil || !ok {
		t.Fatalf("sending a message: got %T, error %v", result, err)
	}
	return task
}

// Drain reads a stream to its end or its first error.
func Drain(stream iter.Seq2[a2a.Event, error]) ([]a2a.Event, error) {
	var events []a2a.Event
	for event, err := range stream {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	if b.token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.next.RoundTrip(req)
}
