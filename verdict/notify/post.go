package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	mostRetries   = 4
	mostRedirects = 5
	longestAnswer = 64 << 10
)

// post sends a request until it is accepted or refused, or ctx's deadline leaves no time for another try.
func (n *Notifier) post(ctx context.Context, to destination, r request) error {
	client := retryablehttp.NewClient()
	defer client.HTTPClient.CloseIdleConnections()
	client.Logger = nil // it would print the address
	client.RetryMax, client.RetryWaitMin = mostRetries, n.firstPause
	client.CheckRetry = worthRetrying
	client.Backoff = pause
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.HTTPClient.Timeout = n.tryLimit
	client.HTTPClient.CheckRedirect = followWithinSite

	outgoing, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, r.address.String(), r.body)
	if err != nil {
		return unanswered(to, err)
	}
	outgoing.Header = r.header
	outgoing.Header.Set("User-Agent", "shardgate")
	response, err := client.Do(outgoing)
	if response == nil {
		return unanswered(to, err)
	}
	defer func() { _ = response.Body.Close() }()
	// The status has been heard, and the body only explains it.
	body, _ := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	return refusal(to, response, string(body))
}

// followWithinSite follows a redirect only if it keeps the method and the site. Another site must
// not learn the address, the token or the verdict, and a POST turned into a GET delivers nothing.
func followWithinSite(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	if len(earlier) > mostRedirects || next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func worthRetrying(ctx context.Context, response *http.Response, err error) (bool, error) {
	if err == nil && rateLimited(response) {
		deadline, _ := ctx.Deadline()
		return askedPause(response) < time.Until(deadline), nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

// rateLimited knows GitHub's way too, which is a 403 with a header.
func rateLimited(response *http.Response) bool {
	told := response.Header.Get("Retry-After") != "" || response.Header.Get("X-RateLimit-Remaining") == "0"
	return response.StatusCode == http.StatusTooManyRequests ||
		told && (response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusServiceUnavailable)
}

// askedPause is how long a service wants to be left alone, or 0 if it does not say.
func askedPause(response *http.Response) time.Duration {
	if reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 64); err == nil && response.Header.Get("X-RateLimit-Remaining") == "0" {
		return time.Until(time.Unix(reset, 0))
	}
	// The library reads Retry-After in both its forms, but only beside this status.
	return retryablehttp.DefaultBackoff(0, 0, 0, &http.Response{StatusCode: http.StatusTooManyRequests, Header: response.Header})
}

func pause(shortest, longest time.Duration, try int, response *http.Response) time.Duration {
	usual := retryablehttp.DefaultBackoff(shortest, longest, try, nil)
	if response != nil && rateLimited(response) {
		return max(usual, askedPause(response))
	}
	return usual
}

func unanswered(to destination, err error) error {
	const hint = "\nhint: check the address, and that this machine can reach it (HTTPS_PROXY is honoured)"
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the service did not accept it in time" + hint)
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	// Nothing is wrapped, so that no caller can unwrap its way to the address.
	return errors.New(to.redact(err.Error()) + hint)
}

// refusal explains an answer that does not accept the request, and is nil for one that does.
func refusal(to destination, response *http.Response, body string) error {
	status, remedy := response.StatusCode, services[to.Kind].remedy
	switch {
	// Healthchecks answers "OK (not found)" and "OK (rate limited)" with a 200.
	case status/100 == 2 && (to.Kind != KindHealthcheck || !strings.HasPrefix(body, "OK (")):
		return nil
	case status/100 == 3:
		body, remedy = "", "check the address; if it has moved, configure the one that it redirects to"
	case rateLimited(response) || strings.HasPrefix(body, "OK (rate limited"):
		remedy = "the service limits how often it may be called; try later"
	case status/100 == 5:
		remedy = "the service is in trouble; try later"
	}
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	// A web page says little, and may repeat the address in a form that redact does not know.
	if said := to.redact(body); said != "" && !strings.HasPrefix(said, "<") {
		answer += ": " + said
	}
	return fmt.Errorf("the service answered %s\nhint: %s", answer, remedy)
}
