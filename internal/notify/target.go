package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/reports"
)

// target is somewhere that messages go. Its name is that of its record in the state file.
type target struct {
	name string
	send func(context.Context, Message) error
}

func targets(dir string, settings config.Notify, getenv func(string) string) ([]target, error) {
	var all []target
	address, err := settings.WebhookURL(getenv)
	if err != nil {
		return nil, err
	}
	if address != "" {
		all = append(all, target{"webhook", webhook(address).send})
	}
	if len(settings.Command) > 0 {
		program := settings.Command[0]
		if filepath.Base(program) != program && !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
		if program, err = exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("notify.command: %w; give the program and each argument as an entry of a list", err)
		}
		all = append(all, target{"command", command{dir, program, settings.Command[1:]}.send})
	}
	return all, nil
}

const zeroWidthSpace = "\u200b"

var (
	// Slack writes every mention and labelled link between angle brackets.
	slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// Chat servers also act on a bare @name, URL or domain name, and some on Markdown's links.
	linkBreaker = strings.NewReplacer("@", "@"+zeroWidthSpace, ":/", ":"+zeroWidthSpace+"/", "](", "]"+zeroWidthSpace+"(")
	domainDot   = regexp.MustCompile(`\.(\pL)`)
)

func inertInChat(text string) string {
	return slackEscaper.Replace(linkBreaker.Replace(domainDot.ReplaceAllString(text, "."+zeroWidthSpace+"$1")))
}

// webhook is a URL that takes Slack's incoming messages. It is a secret, and no error may hold it.
type webhook string

func (w webhook) send(ctx context.Context, m Message) error {
	body, err := json.Marshal(struct {
		Text        string `json:"text"`
		Markup      bool   `json:"mrkdwn"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: m.text(inertInChat, func(path string) string { return slackEscaper.Replace(reports.Plain(path)) })})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(w), bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "scopedrift")
	client := cleanhttp.DefaultClient()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	reply, err := client.Do(request)
	if withURL, failed := errors.AsType[*url.Error](err); failed {
		return withURL.Err
	}
	defer reply.Body.Close()
	switch status := reply.StatusCode; status / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("it answered %d, and redirects are not followed: give its final URL", status)
	default:
		// The body of an error page often repeats the URL.
		return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	}
}

// command is a program that reads a message on standard input, so that no text of a log is ever an argument.
type command struct {
	dir, program string
	arguments    []string
}

func (c command) send(ctx context.Context, m Message) error {
	input, err := json.Marshal(struct {
		Text string `json:"text"`
		Message
	}{m.text(reports.Plain, reports.Plain), m})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, c.program, c.arguments...)
	cmd.Dir, cmd.Stdin = c.dir, bytes.NewReader(append(input, '\n'))
	// A child that it leaves behind, as sendmail does, may hold its pipes open.
	cmd.WaitDelay = time.Second
	var complaint opening
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w %s", c.program, errors.Join(context.Cause(ctx), err), line(string(complaint)))
	}
	return nil
}

// opening keeps the start of what is written to it.
type opening []byte

func (o *opening) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), 4096-len(*o))]...)
	return len(p), nil
}
