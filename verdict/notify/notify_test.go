package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"shardgate/artifacts"
)

const (
	secretPath = "/hooks/s3cr3t-path"
	token      = "t0ken-value"
	commit     = "0123456789abcdef0123456789abcdef01234567"
)

var subject = Subject{Project: "shop", Run: "r1", Commit: commit}

type heard struct {
	uri, body string
	header    http.Header
}

// server records what it hears, and answers with answer, which is told the request's number.
type server struct {
	*httptest.Server
	mutex sync.Mutex
	log   []heard
}

func serve(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, n int)) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mutex.Lock()
		s.log = append(s.log, heard{r.RequestURI, string(body), r.Header})
		n := len(s.log)
		s.mutex.Unlock()
		if answer != nil {
			answer(w, r, n)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) heard() []heard {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.log)
}

func (s *server) target(kind string, on ...string) Options {
	options := Options{Kind: kind, URL: s.URL + secretPath, On: on}
	if kind == KindGitHub {
		options.Repo = "acme/shop"
	}
	return options
}

func notifier(targets ...Options) *Notifier {
	n := New(targets, func(name string) string { return map[string]string{"GITHUB_TOKEN": token + "\r\n", "KEY": token}[name] })
	n.firstPause = time.Millisecond
	return n
}

func gate(ctx context.Context, n *Notifier, subject Subject, outcome artifacts.Outcome) error {
	n.Start(ctx, subject)
	return n.Finish(ctx, subject, artifacts.Verdict{Outcome: outcome})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode[T any](t *testing.T, body string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(body), &value))
	return value
}

func TestStateIsAlwaysSettled(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for outcome, want := range map[artifacts.Outcome][2]string{"ok": {"success", ""}, "regression": {"failure", "/fail"}, "error": {"error", "/fail"}, "": {"error", "/fail"}} {
		hub, check := serve(t, nil), serve(t, nil)
		ping := check.target(KindHealthcheck, "regression")
		ping.URL += "?create=1"
		must(t, gate(interrupted, notifier(hub.target(KindGitHub, "regression"), ping), subject, outcome))
		var got []string
		for _, h := range hub.heard() {
			got = append(got, h.uri+" "+h.header.Get("Authorization")+" "+decode[map[string]string](t, h.body)["state"])
		}
		for _, h := range check.heard() {
			got = append(got, h.uri)
		}
		status := secretPath + "/repos/acme/shop/statuses/" + commit + " Bearer " + token
		if diff := cmp.Diff([]string{status + " pending", status + " " + want[0], secretPath + "/start?create=1", secretPath + want[1] + "?create=1"}, got); diff != "" {
			t.Errorf("outcome %q: %s", outcome, diff)
		}
	}
}

func TestRetriedStartNeverArrivesLast(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		if strings.HasSuffix(r.URL.Path, "/start") {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	err := gate(t.Context(), notifier(s.target(KindHealthcheck)), subject, "ok")
	if log := s.heard(); len(log) != mostRetries+2 || log[len(log)-1].uri != secretPath {
		t.Errorf("heard %v", log)
	}
	if err == nil || !strings.Contains(err.Error(), "delivered, but not the start") {
		t.Errorf("error: %v", err)
	}
}

func TestOnFiltersMessages(t *testing.T) {
	for outcome, want := range map[artifacts.Outcome]int{"ok": 1, "regression": 3} {
		s := serve(t, nil)
		must(t, gate(t.Context(), notifier(s.target(KindWebhook, "regression"), s.target(KindSlack, "regression"), s.target(KindWebhook)), subject, outcome))
		if got := len(s.heard()); got != want {
			t.Errorf("%s: %d messages, want %d", outcome, got, want)
		}
	}
}

func TestGitHubHearsOnlyWhatHoldsForTheCommit(t *testing.T) {
	s := serve(t, nil)
	for _, subject := range []Subject{{Commit: commit, Dirty: true}, {}, {Commit: commit, Suites: []string{"web", "api"}}} {
		must(t, notifier(s.target(KindGitHub)).Finish(t.Context(), subject, artifacts.Verdict{Outcome: "ok"}))
	}
	if log := s.heard(); len(log) != 1 || decode[map[string]string](t, log[0].body)["context"] != "shardgate/api+web" {
		t.Errorf("heard %v", log)
	}
}

func TestPartialRunIsNotTakenForTheWholeGate(t *testing.T) {
	for _, subject := range []Subject{{Commit: commit, Dirty: true}, {Commit: commit, Suites: []string{"api"}}} {
		for kind, requests := range map[string]int{KindWebhook: 1, KindHealthcheck: 2} {
			s := serve(t, nil)
			target := s.target(kind)
			wantFailure(t, gate(t.Context(), notifier(target), subject, "ok"), "partial = true")
			unasked := len(s.heard())
			target.Partial = true
			must(t, gate(t.Context(), notifier(target), subject, "ok"))
			if unasked != 0 || len(s.heard()) != requests {
				t.Errorf("%s heard %v, %d of them unasked", kind, s.heard(), unasked)
			}
		}
		chat := serve(t, nil)
		must(t, gate(t.Context(), notifier(chat.target(KindSlack)), subject, "ok"))
		if text := decode[struct{ Text string }](t, chat.heard()[0].body).Text; !strings.HasSuffix(text, "(a partial run)") {
			t.Errorf("Slack's text: %q", text)
		}
	}
}

func TestWebhookIsSignedAndRetriesAreRecognisable(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request, n int) {
		if n == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	target := s.target(KindWebhook)
	target.SecretEnv = "KEY"
	verdict := artifacts.Verdict{Outcome: "regression", Commit: commit, Introduced: []artifacts.Finding{{File: "a.py"}}}
	must(t, notifier(target).Finish(t.Context(), subject, verdict))
	log := s.heard()
	if len(log) != 2 || log[0].header.Get("X-Shardgate-Delivery") == "" || !cmp.Equal(log[0].header, log[1].header) {
		t.Fatalf("heard %v", log)
	}
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(log[1].body))
	if got := log[1].header.Get("X-Shardgate-Signature-256"); got != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
		t.Errorf("signature %q", got)
	}
	// A webhook always has the list.
	verdict.OnlySuites = []string{}
	if diff := cmp.Diff(verdict, decode[artifacts.Verdict](t, log[1].body)); diff != "" {
		t.Error(diff)
	}
}

func TestHugeVerdictFitsEveryService(t *testing.T) {
	verdict := artifacts.Verdict{Outcome: "regression", Base: commit, BaseName: "<!channel>🐛", Commit: commit, Error: strings.Repeat("é", 9000)}
	for range 100_000 {
		verdict.Introduced = append(verdict.Introduced, artifacts.Finding{File: "<!channel>", Test: strings.Repeat("🐛", 9)})
	}
	verdict.Introduced[0].Test = strings.Repeat("🐛", 9000)
	verdict.Introduced[1], verdict.Introduced[2] = verdict.Introduced[0], verdict.Introduced[0]
	chat, hub, check := serve(t, nil), serve(t, nil), serve(t, nil)
	must(t, notifier(chat.target(KindSlack), hub.target(KindGitHub), check.target(KindHealthcheck)).Finish(t.Context(), subject, verdict))

	message := decode[struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}](t, chat.heard()[0].body)
	if message.Text != "shardgate REGRESSION: 100,000 failures introduced" {
		t.Errorf("Slack's text, which is markup: %q", message.Text)
	}
	if section := message.Blocks[1].Text; section.Type != "plain_text" || len(section.Text) > 3000 || !strings.Contains(section.Text, "introduced: <!channel>") {
		t.Errorf("Slack's section: %+v", section)
	}
	// GitHub refuses more than 140 characters, and any that takes four bytes.
	if got := decode[map[string]string](t, hub.heard()[0].body)["description"]; got != "REGRESSION: 100,000 failures introduced (base 0123456789)" {
		t.Errorf("GitHub's description: %q", got)
	}
	if body := check.heard()[0].body; len(body) > 10_000 || !strings.HasSuffix(body, "... and 99,990 more") {
		t.Errorf("the ping's body: %q", body)
	}
}

func TestAnswers(t *testing.T) {
	soon, late := fmt.Sprint(time.Now().Unix()), fmt.Sprint(time.Now().Add(time.Hour).Unix())
	for name, c := range map[string]struct {
		kind   string
		status int
		header []string
		body   string
		tries  int
		want   string
	}{
		"refused":          {KindSlack, 404, nil, "no_service", 1, "404 Not Found: no_service"},
		"down":             {KindWebhook, 500, nil, "<html>", 5, "500 Internal Server Error\n"},
		"brief limit":      {KindSlack, 429, []string{"Retry-After", "0"}, "", 5, "429"},
		"long limit":       {KindSlack, 429, []string{"Retry-After", "3600"}, "", 1, "try later"},
		"long outage":      {KindSlack, 503, []string{"Retry-After", "3600"}, "", 1, "try later"},
		"secondary limit":  {KindGitHub, 403, []string{"Retry-After", "0"}, "", 5, "try later"},
		"quota back soon":  {KindGitHub, 403, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", soon}, "", 5, "try later"},
		"quota spent":      {KindGitHub, 403, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", late}, "", 1, "try later"},
		"no rights":        {KindGitHub, 403, nil, "", 1, "may write commit statuses"},
		"unknown check":    {KindHealthcheck, 200, nil, "OK (not found)", 1, "OK (not found)"},
		"pinged too often": {KindHealthcheck, 200, nil, "OK (rate limited)", 1, "try later"},
		"turned into GET":  {KindWebhook, 302, []string{"Location", secretPath + "/"}, "", 1, "redirects"},
		"endless redirect": {KindWebhook, 307, []string{"Location", secretPath}, "", 6, "redirects"},
		"bad redirect":     {KindWebhook, 307, []string{"Location", secretPath + "%zz"}, "", 5, "Location"},
		"echo":             {KindGitHub, 400, nil, "\x1b[2Jno " + strings.ReplaceAll(secretPath, "/", `\/`) + " for " + token, 1, "for ***"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
				for pair := range slices.Chunk(c.header, 2) {
					w.Header().Set(pair[0], pair[1])
				}
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			wantFailure(t, notifier(s.target(c.kind)).Finish(t.Context(), subject, artifacts.Verdict{}), c.want)
			if got := len(s.heard()); got != c.tries {
				t.Errorf("%d tries, want %d", got, c.tries)
			}
		})
	}
}

func wantFailure(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "\nhint: ") {
		t.Fatalf("error %v, want one with %q and a hint", err, want)
	}
	for _, hidden := range []string{"s3cr3t", token, "127.0.0.1", "\x1b"} {
		if strings.Contains(err.Error(), hidden) {
			t.Errorf("%q shows in %q", hidden, err)
		}
	}
}

func TestRedirectsStayOnTheSite(t *testing.T) {
	other := serve(t, nil)
	s := serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
		http.Redirect(w, r, []string{"/renamed", other.URL}[n-1], http.StatusTemporaryRedirect)
	})
	wantFailure(t, notifier(s.target(KindGitHub)).Finish(t.Context(), subject, artifacts.Verdict{}), "307")
	if log := s.heard(); len(log) != 2 || log[1].body != log[0].body || len(other.heard()) > 0 {
		t.Errorf("the site heard %v, the other %v", log, other.heard())
	}
}

func TestBadTargetsHoldUpNoOther(t *testing.T) {
	good := serve(t, nil)
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request, _ int) { <-r.Context().Done() })
	rude := serve(t, func(http.ResponseWriter, *http.Request, int) { panic(http.ErrAbortHandler) })
	notTLS := Options{Kind: KindSlack, URL: strings.Replace(rude.URL, "http://", "https://me:"+token+"@", 1) + secretPath}
	n := notifier(silent.target(KindWebhook), rude.target(KindWebhook), notTLS, Options{Kind: KindSlack, URLEnv: "UNSET"}, Options{Kind: KindSlack, URLEnv: "KEY"}, good.target(KindSlack))
	n.finishLimit = 2 * time.Second
	err := gate(t.Context(), n, subject, "ok")
	for _, want := range []string{"notify 1 (webhook)", "in time", "notify 2 (webhook)", "notify 3 (slack)", "UNSET is not set", "KEY is not a web address"} {
		wantFailure(t, err, want)
	}
	if len(good.heard()) != 1 {
		t.Errorf("the good target heard %v", good.heard())
	}
}

func TestValidate(t *testing.T) {
	const address = "https://example.com" + secretPath
	for want, options := range map[string]Options{
		"kind is missing":      {URL: address},
		"both url and url_env": {Kind: KindSlack, URL: address, URLEnv: "A"},
		"no address":           {Kind: KindHealthcheck},
		"not a web address":    {Kind: KindSlack, URL: "example.com" + secretPath},
		"url_env is not":       {Kind: KindSlack, URLEnv: address},
		"token_env is not":     {Kind: KindGitHub, Repo: "a/b", TokenEnv: token},
		"repo is not":          {Kind: KindGitHub, Repo: "a/.."},
		"are for github":       {Kind: KindSlack, URL: address, Repo: "a/b"},
		"partial is for":       {Kind: KindSlack, URL: address, Partial: true},
		"only a webhook":       {Kind: KindSlack, URL: address, SecretEnv: "A"},
		`"failure"`:            {Kind: KindSlack, URL: address, On: []string{"failure"}},
	} {
		wantFailure(t, options.Validate(), want)
	}
	must(t, Options{Kind: KindGitHub, Repo: "a-b/.github"}.Validate())
}
