package notify

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/verdict/report"
)

// The services' limits, in characters; counting bytes stays within them.
const (
	maxSlackSection      = 3000
	maxGitHubDescription = 140
	maxHealthcheckBody   = 10_000
)

// news is the start of a run or, with a verdict, its end.
type news struct {
	Subject
	verdict *artifacts.Verdict
}

type request struct {
	address *url.URL
	header  http.Header
	body    []byte
}

type service struct {
	compose func(destination, news) (request, error)
	// keepsState is true of a service that shows the last thing it heard. It is told of the start
	// and of every outcome, since silence would leave a wrong state standing.
	keepsState bool
	// actsOnOK is true of a service that may take the ok of a part for that of the whole gate.
	actsOnOK bool
	// remedy is for a request that the service refuses.
	remedy string
}

var services = map[string]service{
	KindWebhook: {compose: webhook, actsOnOK: true, remedy: "check the address, and the key if the receiver wants a signature"},
	KindSlack:   {compose: slack, remedy: "check that the incoming webhook still exists and its channel is not archived"},
	KindGitHub: {compose: gitHub, keepsState: true,
		remedy: "check repo, that the commit is pushed, and that the token may write commit statuses"},
	KindHealthcheck: {compose: healthcheck, keepsState: true, actsOnOK: true,
		remedy: "check the ping address; it must not end in /start or /fail"},
}

func jsonRequest(address *url.URL, value any) (request, error) {
	body, err := json.Marshal(value)
	return request{address, http.Header{"Content-Type": {"application/json"}}, body}, err
}

func webhook(to destination, about news) (request, error) {
	r, err := jsonRequest(to.address, struct {
		*artifacts.Verdict
		Project    string   `json:"project"`
		Headline   string   `json:"headline"`
		OnlySuites []string `json:"only_suites"`
		Dirty      bool     `json:"dirty"`
	}{about.verdict, about.Project, report.Headline(*about.verdict), append([]string{}, about.Suites...), about.Dirty})
	// A retry repeats this, so that a receiver can drop the copy.
	r.header.Set("X-Shardgate-Delivery", rand.Text())
	if to.key != "" {
		mac := hmac.New(sha256.New, []byte(to.key))
		mac.Write(r.body)
		r.header.Set("X-Shardgate-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	return r, err
}

// slack puts users' text only in a plain_text object, where it cannot mention anyone or be markup.
func slack(to destination, about news) (request, error) {
	type object = map[string]any
	headline := report.Headline(*about.verdict)
	// A phone's notification shows nothing but this.
	if about.partial() {
		headline += " (a partial run)"
	}
	blocks := []object{{"type": "header", "text": object{"type": "plain_text", "text": headline}}}
	if details := about.details(); details != "" {
		text := object{"type": "plain_text", "text": report.Clip(details, maxSlackSection), "emoji": false}
		blocks = append(blocks, object{"type": "section", "text": text})
	}
	return jsonRequest(to.address, object{"text": "shardgate " + headline, "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
}

func gitHub(to destination, about news) (request, error) {
	state, description := "pending", "the gate is running"
	if about.verdict != nil {
		states := map[artifacts.Outcome]string{artifacts.OutcomeOK: "success", artifacts.OutcomeRegression: "failure"}
		state, description = cmp.Or(states[about.verdict.Outcome], "error"), report.Headline(*about.verdict)
		if base := about.verdict.Base; base != "" {
			description += " (base " + artifacts.ShortHash(base) + ")"
		}
	}
	// A run of some suites must not pass for the whole gate.
	name := cmp.Or(to.Context, "shardgate")
	if len(about.Suites) > 0 {
		name += "/" + strings.Join(slices.Sorted(slices.Values(about.Suites)), "+")
	}
	r, err := jsonRequest(to.address.JoinPath("repos", to.Repo, "statuses", about.Commit),
		map[string]string{"state": state, "context": name, "description": report.Clip(description, maxGitHubDescription)})
	r.header.Set("Authorization", "Bearer "+to.key)
	r.header.Set("Accept", "application/vnd.github+json")
	r.header.Set("X-GitHub-Api-Version", "2022-11-28")
	return r, err
}

func healthcheck(to destination, about news) (request, error) {
	r := request{address: to.address, header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}}}
	if about.verdict == nil {
		r.address = to.address.JoinPath("start")
		return r, nil
	}
	if about.verdict.Outcome != artifacts.OutcomeOK {
		r.address = to.address.JoinPath("fail")
	}
	r.body = []byte(report.Clip(report.Headline(*about.verdict)+"\n"+about.details(), maxHealthcheckBody))
	return r, nil
}

// details says what was gated and names what blocks it. Tests' messages stay out of chat.
func (n news) details() string {
	const mostNames, longestError = 10, 1000
	lines := []string{artifacts.PlainLine(n.Project), report.Comparison(*n.verdict)}
	if n.Dirty {
		lines = append(lines, "with uncommitted changes")
	}
	if len(n.Suites) > 0 {
		lines = append(lines, artifacts.PlainLine("only these suites: "+strings.Join(n.Suites, ", ")))
	}
	if n.Run != "" {
		lines = append(lines, "details: shardgate report "+artifacts.PlainLine(n.Run))
	}
	lines = append(lines, report.Clip(artifacts.Plain(n.verdict.Error), longestError))
	lines = append(lines, report.Blockers(*n.verdict, mostNames)...)
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
