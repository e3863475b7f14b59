package notify

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/verdict/report"
)

const gitHubAPI = "https://api.github.com"

// destination is a target with its secrets read.
type destination struct {
	Options
	address *url.URL
	// key signs a webhook, or is GitHub's token.
	key string
}

func (o Options) resolve(getenv func(string) string) (destination, error) {
	values := map[string]string{}
	for _, name := range o.Variables() {
		if values[name] = strings.TrimSpace(getenv(name)); values[name] == "" {
			return destination{}, fmt.Errorf("%s is not set\nhint: set it where shardgate runs; cron and systemd do not read your shell's profile", name)
		}
	}
	address, err := parseAddress(cmp.Or(values[o.URLEnv], o.URL, gitHubAPI), cmp.Or(o.URLEnv, "url"))
	return destination{o, address, cmp.Or(values[o.SecretEnv], values[o.tokenVariable()])}, err
}

// redact makes what a server or the HTTP client said fit to show. Either may repeat any part of
// the address, and any part may be the secret one.
func (d destination) redact(text string) string {
	const shortestSecret, longestQuote = 6, 200
	address := d.address
	password, _ := address.User.Password()
	parts := slices.Concat(
		[]string{address.Host, address.Hostname(), address.Path, address.EscapedPath(), address.RawQuery, address.User.Username()},
		strings.Split(address.Path, "/"), strings.Split(address.EscapedPath(), "/"),
		strings.FieldsFunc(address.RawQuery, func(r rune) bool { return r == '&' || r == '=' }))
	for _, values := range address.Query() {
		parts = append(parts, values...)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < shortestSecret })
	parts = append(parts, d.key, password, basicCredentials(address))
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })

	text = artifacts.Plain(text)
	for _, part := range parts {
		if part != "" {
			text = strings.ReplaceAll(text, part, "***")
		}
	}
	return report.Clip(strings.Join(strings.Fields(text), " "), longestQuote)
}

func basicCredentials(address *url.URL) string {
	if address.User == nil {
		return ""
	}
	password, _ := address.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(address.User.Username() + ":" + password))
}
