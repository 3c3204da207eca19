// Package a2atest runs a small, real a2a-go agent on loopback for tests.
//
// The agent accepts any callback URL and delivers to none, so a test can
// register whatever address it wants judged.
package a2atest

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"github.com/scopedrift/scopedrift/a2aaudit"
)

// RPCPath is where a server takes JSON-RPC. REST and the public card are at its root.
const RPCPath = "/rpc"

// Config describes an agent. The zero value is a sound one that logs nothing.
//
// A sound agent shares tasks within a tenant, and answers every operation on
// another tenant's task exactly as it does for an id that does not exist. It
// also refuses a skill to a caller who lacks the scope of the same name.
type Config struct {
	// Name is the card's name and the log's provider. The default is "release-reviewer".
	Name string
	// Leaking makes the task store ignore owners, and drops the checks on tasks and skills.
	Leaking bool
	// AllowAnonymous serves calls that carry no token.
	AllowAnonymous bool
	// Callers are those whose tokens are accepted. The default is Acme, AcmeColleague and Globex.
	Callers []Caller
	// AuditLog, if set, is the file that the audit interceptor appends to.
	AuditLog string
}

// Server is a running agent.
type Server struct {
	// URL is the base of the REST binding, and of RPCPath and the public card.
	URL string
	// Card is the public card.
	Card *a2a.AgentCard
	// Close stops the server and completes its audit log. It also runs when the test ends.
	Close func()

	http      *httptest.Server
	callbacks callbackRecorder
}

// Start runs an agent until the test ends.
func Start(t testing.TB, config Config) *Server {
	t.Helper()
	config.Name = cmp.Or(config.Name, "release-reviewer")
	if config.Callers == nil {
		config.Callers = []Caller{Acme, AcmeColleague, Globex}
	}
	var audit *a2aaudit.Interceptor
	if config.AuditLog != "" {
		var err error
		if audit, err = a2aaudit.Open(config.Name, config.AuditLog); err != nil {
			t.Fatal(err)
		}
	}

	mux := http.NewServeMux()
	s := &Server{http: httptest.NewServer(mux)}
	s.URL = s.http.URL
	s.Card = card(config.Name, s.URL, SkillReview)
	stopped := make(chan struct{})
	s.Close = sync.OnceFunc(func() {
		close(stopped)
		s.http.Close()
		if audit == nil {
			return
		}
		if err := audit.Close(); err != nil || audit.Failures() > 0 {
			t.Errorf("audit log %s: %d failures, closed with error %v", config.AuditLog, audit.Failures(), err)
		}
	})
	t.Cleanup(s.Close)

	options := s.handlerOptions(config)
	if audit != nil {
		options = append(options, audit.HandlerOption())
	}
	handler := a2asrv.NewHandler(agent(stopped), options...)
	// Inside the interceptors, so that they see one call.
	outer := handler.(*a2asrv.InterceptedHandler)
	outer.Handler = patient{outer.Handler}
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(s.Card))
	mux.Handle(RPCPath, a2asrv.NewJSONRPCHandler(handler))
	mux.Handle("/", a2asrv.NewRESTHandler(handler))
	return s
}

func (s *Server) handlerOptions(config Config) []a2asrv.RequestHandlerOption {
	owner := tenantOf
	if config.Leaking {
		owner = func(context.Context) (string, error) { return "everyone", nil }
	}
	store := taskstore.NewInMemory(&taskstore.InMemoryStoreConfig{Authenticator: owner})
	checks := []a2asrv.CallInterceptor{authenticator{callers: config.Callers, allowAnonymous: config.AllowAnonymous}}
	if !config.Leaking {
		checks = append(checks, guard{store: store})
	}
	return []a2asrv.RequestHandlerOption{
		a2asrv.WithLogger(slog.New(slog.DiscardHandler)),
		a2asrv.WithTaskStore(store),
		a2asrv.WithCallInterceptors(checks...),
		a2asrv.WithPushNotifications(push.NewInMemoryStore(), &s.callbacks),
		a2asrv.WithExtendedAgentCard(card(config.Name, s.URL, SkillReview, SkillForce)),
	}
}

// patient tries a cancel twice: a2a-go refuses one that comes while the run which left the task open is winding up.
type patient struct{ a2asrv.RequestHandler }

func (p patient) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	task, err := p.RequestHandler.CancelTask(ctx, req)
	if err != nil {
		return p.RequestHandler.CancelTask(ctx, req)
	}
	return task, nil
}

func card(name, url string, skills ...string) *a2a.AgentCard {
	c := &a2a.AgentCard{
		Name:        name,
		Description: "A synthetic agent that reviews releases.",
		Version:     "1.0.0",
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(url+RPCPath, a2a.TransportProtocolJSONRPC),
			a2a.NewAgentInterface(url, a2a.TransportProtocolHTTPJSON),
		},
		Capabilities:         a2a.AgentCapabilities{Streaming: true, PushNotifications: true, ExtendedAgentCard: true},
		DefaultInputModes:    []string{"text/plain"},
		DefaultOutputModes:   []string{"text/plain"},
		SecuritySchemes:      a2a.NamedSecuritySchemes{"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"bearer": {}}},
	}
	for _, id := range skills {
		c.Skills = append(c.Skills, a2a.AgentSkill{
			ID: id, Name: id, Description: "Needs the scope of the same name.", Tags: []string{"release"},
			SecurityRequirements: a2a.SecurityRequirementsOptions{{"bearer": {id}}},
		})
	}
	return c
}

// Callbacks returns the URL of each notification that a real agent would have sent.
func (s *Server) Callbacks() []string {
	s.callbacks.mu.Lock()
	defer s.callbacks.mu.Unlock()
	return slices.Clone(s.callbacks.urls)
}

// callbackRecorder is a push sender that never touches the network.
type callbackRecorder struct {
	mu   sync.Mutex
	urls []string
}

func (r *callbackRecorder) SendPush(_ context.Context, config *a2a.PushConfig, _ a2a.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.urls = append(r.urls, config.URL)
	return nil
}
