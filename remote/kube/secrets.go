package kube

import (
	"context"
	_ "embed"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/shell"
)

//go:embed assets/secrets.sh
var secretsScript string

// shortestSecret spares the ports and user names that Secrets hold too. Masked, they would garble logs and tests' names.
const shortestSecret = 8

// secretSources says which of our container's variables may come from Secrets.
type secretSources struct {
	// named are set from a Secret's key, and plain in any other way.
	named, plain []string
	// whole says that envFrom takes in a Secret, whose names are not known here.
	whole bool
}

// Bash can read no other variables.
var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func findSecretSources(ours object) (sources secretSources) {
	for _, item := range list(ours, "env") {
		variable, _ := item.(object)
		name, _ := variable["name"].(string)
		from, _ := variable["valueFrom"].(object)
		switch {
		case !shellName.MatchString(name):
		case from["secretKeyRef"] != nil:
			sources.named = append(sources.named, name)
		default:
			sources.plain = append(sources.plain, name)
		}
	}
	sources.whole = slices.ContainsFunc(list(ours, "envFrom"), func(item any) bool {
		source, _ := item.(object)
		return source["secretRef"] != nil
	})
	return sources
}

// Secrets returns the values that the template's Secrets give to the tests.
func (p *Pod) Secrets(ctx context.Context) (values []string, err error) {
	sources := p.job.cluster.blueprint.secrets
	if len(sources.named) == 0 && !sources.whole {
		return nil, nil
	}
	rules, err := shell.HostScripts.ReadFile("host/environment.sh")
	if err != nil {
		return nil, err
	}
	whole := ""
	if sources.whole {
		whole = "1"
	}
	var printed strings.Builder
	script := shell.Call(string(rules)+secretsScript, strings.Join(sources.named, " "), whole, strings.Join(sources.plain, " "))
	if err := p.Exec(ctx, script, nil, &printed); err != nil {
		if exit, failed := scriptFailure(err); failed {
			return nil, fault(artifacts.FaultHost, "", "the variables of Pod %s could not be read: status %d", p.Name, exit.Status)
		}
		return nil, err
	}
	for value := range strings.SplitSeq(printed.String(), "\x00") {
		values = append(values, value)
		if address, err := url.Parse(value); err == nil {
			password, _ := address.User.Password()
			values = append(values, password)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < shortestSecret }), nil
}
