package collect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/tomnomnom/linkheader"
)

const maxPages = 100_000

// api reads one provider's lists as raw JSON. The libraries' own types drop the fields that they do not know, and fail
// a whole page over one of an unexpected type.
type api struct {
	*caller
	// get is one try at an address, which is absolute or relative to the API's root.
	get func(ctx context.Context, address string, body io.Writer) (*http.Response, error)
}

// list is a paged endpoint.
type list struct {
	address string
	wrapper string // the key that holds the items, where a page is an object
}

type page struct {
	items    []json.RawMessage
	total    int // the stated length of the whole list, or -1
	next     string
	withheld bool // the server says that it left some items out
}

// walk visits each page of a list. Only a missing next link ends it: an empty page can have more behind it.
func (a api) walk(ctx context.Context, l list, visit func(page) error) error {
	seen := map[string]bool{}
	for address := l.address; address != ""; {
		if seen[address] || len(seen) == maxPages {
			return fmt.Errorf("the server's pages do not end (stopped after %d); check any proxy in front of it", len(seen))
		}
		seen[address] = true

		var p page
		err := a.call(ctx, requestSeconds, func(ctx context.Context) (*http.Response, error) {
			var body bytes.Buffer
			resp, err := a.get(ctx, address, &body)
			if err == nil {
				p, err = readPage(resp, body.Bytes(), l.wrapper)
			}
			return resp, err
		})
		if err != nil {
			return fmt.Errorf("page %d: %w", len(seen), err)
		}
		if err := visit(p); err != nil {
			return err
		}
		address = p.next
	}
	return nil
}

func readPage(resp *http.Response, body []byte, wrapper string) (page, error) {
	p := page{total: -1, withheld: strings.HasPrefix(resp.Header.Get("X-GitHub-SSO"), "partial-results")}
	total := resp.Header.Get("X-Total")
	if wrapper != "" {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(body, &fields); err != nil {
			return p, notAList(err)
		}
		body, total = fields[wrapper], string(fields["total_count"])
	}
	if err := json.Unmarshal(body, &p.items); err != nil {
		return p, notAList(err)
	}
	if p.items == nil {
		// Taken for an empty list, it would say that every token is gone.
		return p, notAList(errors.New("it is null"))
	}
	if n, err := strconv.Atoi(total); err == nil {
		p.total = n
	}
	if links := linkheader.ParseMultiple(resp.Header.Values("Link")).FilterByRel("next"); len(links) > 0 {
		next, err := resp.Request.URL.Parse(links[0].URL)
		if err != nil {
			return p, fmt.Errorf("the link to the next page: %w", err)
		}
		p.next = next.String()
	}
	return p, nil
}

func notAList(cause error) error {
	return fmt.Errorf("the reply is not the API's list (%w); check url, and any proxy in front of it", cause)
}
