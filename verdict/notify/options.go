package notify

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts"
)

// The kinds of target.
const (
	KindWebhook     = "webhook"
	KindSlack       = "slack"
	KindGitHub      = "github"
	KindHealthcheck = "healthcheck"
)

// Options is one [[notify]] table.
type Options struct {
	Kind string
	// URL, or the variable named by URLEnv, is where to send. For github it is the API's root, and
	// optional.
	URL    string
	URLEnv string
	// On lists the outcomes that a webhook or Slack is told of; empty means all. GitHub and a
	// healthcheck hold a state, which silence would leave stale, so they are told of every outcome.
	On []string
	// Partial has a webhook or a healthcheck told also of a run that is not the whole gate of a commit.
	Partial bool
	// SecretEnv names the variable with the key that signs a webhook.
	SecretEnv string
	// Repo is "owner/name" on GitHub, TokenEnv the variable with the token (default GITHUB_TOKEN),
	// and Context the status's name (default "shardgate").
	Repo     string
	TokenEnv string
	Context  string
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	repoName     = regexp.MustCompile(`^\w[\w-]*/[\w.-]*[\w-][\w.-]*$`)
	outcomes     = []artifacts.Outcome{artifacts.OutcomeOK, artifacts.OutcomeRegression, artifacts.OutcomeError}
)

// Validate checks the table itself, not the environment. A value that may be a secret in the wrong
// key is never repeated.
func (o Options) Validate() error {
	if _, known := services[o.Kind]; !known {
		return errors.New("notify: kind is missing or unknown\nhint: use webhook, slack, github or healthcheck")
	}
	if err := o.validateKeys(); err != nil {
		return fmt.Errorf("notify %s: %w", o.Kind, err)
	}
	return nil
}

func (o Options) validateKeys() error {
	switch {
	case o.URL != "" && o.URLEnv != "":
		return errors.New("both url and url_env are set\nhint: keep one")
	case o.URL == "" && o.URLEnv == "" && o.Kind != KindGitHub:
		return errors.New("it has no address\nhint: set url, or url_env to the name of a variable that holds it")
	case o.SecretEnv != "" && o.Kind != KindWebhook:
		return errors.New("only a webhook is signed\nhint: remove secret_env")
	case o.Partial && !services[o.Kind].actsOnOK:
		return errors.New("partial is for a webhook or a healthcheck\nhint: remove it")
	case o.Kind != KindGitHub && o.Repo+o.TokenEnv+o.Context != "":
		return errors.New("repo, token_env and context are for github\nhint: remove them")
	case o.Kind == KindGitHub && !repoName.MatchString(o.Repo):
		return errors.New("repo is not an owner and a name\nhint: write it as repo = \"owner/name\"")
	}
	for _, key := range [][2]string{{"url_env", o.URLEnv}, {"secret_env", o.SecretEnv}, {"token_env", o.TokenEnv}} {
		if key[1] != "" && !variableName.MatchString(key[1]) {
			return fmt.Errorf("%s is not a variable's name\nhint: give the name alone, without $, and put the value in the environment", key[0])
		}
	}
	for _, outcome := range o.On {
		if !slices.Contains(outcomes, artifacts.Outcome(outcome)) {
			return fmt.Errorf("on has %q, which is no outcome\nhint: use ok, regression or error", outcome)
		}
	}
	if o.URL == "" {
		return nil
	}
	_, err := parseAddress(o.URL, "url")
	return err
}

// Variables names the environment variables that hold this target's secrets. Tests must not inherit them.
func (o Options) Variables() []string {
	names := []string{o.URLEnv, o.SecretEnv, o.tokenVariable()}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (o Options) tokenVariable() string {
	if o.Kind == KindGitHub && o.TokenEnv == "" {
		return "GITHUB_TOKEN"
	}
	return o.TokenEnv
}

// parseAddress drops the parser's own error, which would quote the address.
func parseAddress(text, source string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("%s is not a web address\nhint: it must begin with https:// or http://", source)
	}
	return address, nil
}
