package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container image often has no zone files for CRON_TZ.

	"github.com/robfig/cron/v3"

	"github.com/scopedrift/scopedrift/internal/secrets"
)

// Service holds the settings of serve.
type Service struct {
	Schedule Schedule `yaml:"schedule" doc:"When serve runs: a cron expression, in UTC unless it starts with CRON_TZ=. Default 0 2 * * *."`
	Listen   Address  `yaml:"listen" doc:"Where serve offers /healthz and /metrics: a port, on loopback, or HOST:PORT. By default nowhere."`
	Notify   Notify   `yaml:"notify" doc:"Where serve reports new high and critical findings, and failures."`
}

func defaultService() Service { return Service{Schedule: "0 2 * * *"} }

// Schedule is a cron expression.
type Schedule string

// UnmarshalText accepts an expression that comes due at some time.
func (s *Schedule) UnmarshalText(text []byte) error {
	*s = Schedule(strings.Join(strings.Fields(string(text)), " "))
	parsed, err := s.parse()
	if err != nil {
		return fmt.Errorf("%w; give minute, hour, day, month and weekday, as in \"0 2 * * *\"", err)
	}
	if parsed.Next(time.Now()).IsZero() {
		return fmt.Errorf("%q names a day that never comes", *s)
	}
	return nil
}

func (s Schedule) parse() (cron.Schedule, error) {
	spec := string(s)
	if !strings.HasPrefix(spec, "CRON_TZ=") && !strings.HasPrefix(spec, "TZ=") {
		spec = "CRON_TZ=UTC " + spec
	}
	// The parser panics on a zone with no space after it.
	return cron.ParseStandard(spec + " ")
}

// Next is the first time after t that the schedule names. It is zero if there is none.
func (s Schedule) Next(t time.Time) time.Time {
	parsed, err := s.parse()
	if err != nil {
		return time.Time{}
	}
	return parsed.Next(t)
}

// Address is a host and a port to listen on.
type Address string

// UnmarshalText takes a port with no host to mean loopback, where Go would listen on every interface.
func (a *Address) UnmarshalText(text []byte) error {
	address := strings.TrimSpace(string(text))
	if address == "" {
		*a = ""
		return nil
	}
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%q is not a port such as 9464, or a host and port such as 0.0.0.0:9464", text)
	}
	*a = Address(net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	return nil
}

// Notify says where notifications go. A webhook and a command each get all of them.
type Notify struct {
	WebhookEnv string   `yaml:"webhook_env" doc:"The environment variable that holds the URL of a Slack-compatible webhook."`
	Webhook    string   `yaml:"webhook" doc:"The webhook's URL itself. It is a secret, so prefer webhook_env."`
	Command    []string `yaml:"command" doc:"A program and its arguments, run in the workspace without a shell. It reads the notification as JSON on standard input."`
}

// Validate implements yamldoc.Validator.
func (n *Notify) Validate() error {
	switch {
	case n.Webhook != "" && n.WebhookEnv != "":
		return errors.New("notify takes webhook or webhook_env, not both")
	case n.WebhookEnv != "" && (!variableName.MatchString(n.WebhookEnv) || len(secrets.Kinds(n.WebhookEnv)) > 0):
		return errors.New("notify.webhook_env takes the name of an environment variable, without $, and never the URL itself")
	case len(n.Command) > 0 && n.Command[0] == "":
		return errors.New("notify.command takes a program and its arguments, as in [/usr/local/bin/page, --team, security]")
	case n.Webhook != "":
		return checkWebhook("notify.webhook", n.Webhook)
	}
	return nil
}

// WebhookURL returns the webhook's address, or "" if there is no webhook.
func (n *Notify) WebhookURL(getenv func(string) string) (string, error) {
	if n.WebhookEnv == "" {
		return n.Webhook, nil
	}
	address := strings.TrimSpace(getenv(n.WebhookEnv))
	if address == "" {
		return "", fmt.Errorf("the environment variable %s, which notify.webhook_env names, is empty: put the webhook's URL in it", n.WebhookEnv)
	}
	return address, checkWebhook("the environment variable "+n.WebhookEnv, address)
}

// checkWebhook never repeats the address, since whoever has it can post.
func checkWebhook(where, address string) error {
	switch u, err := url.Parse(address); {
	case err != nil || u.Hostname() == "":
		return fmt.Errorf("%s does not hold a URL that starts with https://", where)
	case !IsPrivateInTransit(u):
		return fmt.Errorf("%s must use https: plain http would expose the URL and the findings, and is allowed on loopback only", where)
	}
	return nil
}
