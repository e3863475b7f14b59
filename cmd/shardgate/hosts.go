package main

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"shardgate/artifacts"
	"shardgate/cmd/board"
	"shardgate/pool"
)

type hostsCommand struct {
	Check checkCommand `cmd:"" default:"withargs" help:"Check the hosts; this is the default."`
	Reset resetCommand `cmd:"" help:"Close a host's breaker, and forget its latency reference."`
}

func (*hostsCommand) Help() string {
	return `The exit status is 2 if any check fails. "shardgate hosts check --help" lists the flags.

    shardgate hosts
    shardgate hosts --hosts big --json
    shardgate hosts reset big`
}

type checkCommand struct {
	Hosts []string `placeholder:"HOST" complete:"hosts" help:"Check only these hosts."`
	Quiet bool     `short:"q" help:"Print only what fails."`
	jsonFlag
}

type checkedHost struct {
	Name   string            `json:"name"`
	OK     bool              `json:"ok"`
	Checks []artifacts.Check `json:"checks"`
}

// poolToVisit is for commands that run no test. They work at any commit, also where no suite can be found.
func (a *app) poolToVisit(names []string) (pool.Options, error) {
	cfg, err := a.config()
	if err != nil {
		return pool.Options{}, err
	}
	book, err := a.ledger()
	if err != nil {
		return pool.Options{}, err
	}
	options, err := a.hostsOf(cfg, names)
	if err != nil {
		return options, err
	}
	options.Records = book.Hosts()
	if head, err := a.cut(question{}); err == nil {
		options.Suites, _, _ = a.suitesAt(cfg, head, nil)
	}
	return options, nil
}

func (c *checkCommand) Run(a *app) error {
	options, err := a.poolToVisit(c.Hosts)
	if err != nil {
		return err
	}
	hosts, ok := summarize(pool.Check(a.ctx, options))
	if a.ctx.Err() != nil {
		return a.ctx.Err()
	}
	err = a.show(c.JSON, map[string]any{"ok": ok, "hosts": hosts}, func(p *page) { p.hosts(hosts, c.Quiet, board.HasColor(a.stdout)) })
	if err == nil && !ok {
		return exitNoVerdict
	}
	return err
}

func summarize(reports []pool.HostReport) (hosts []checkedHost, allOK bool) {
	hosts, allOK = []checkedHost{}, true
	for _, report := range reports {
		ok := !slices.ContainsFunc(report.Checks, func(check artifacts.Check) bool { return !check.OK })
		hosts, allOK = append(hosts, checkedHost{report.Name, ok, append([]artifacts.Check{}, report.Checks...)}), allOK && ok
	}
	return hosts, allOK
}

// hosts puts those that fail last, where the eye is when the output ends.
func (p *page) hosts(hosts []checkedHost, onlyFailures, color bool) {
	for _, ok := range []bool{true, false} {
		for _, host := range hosts {
			if host.OK == ok && (!ok || !onlyFailures) {
				p.host(host, onlyFailures, color)
			}
		}
	}
}

func (p *page) host(host checkedHost, onlyFailures, color bool) {
	width := 0
	for _, check := range host.Checks {
		width = max(width, ansi.StringWidth(check.Name))
	}
	if p.Len() > 0 {
		p.line("")
	}
	p.line("%s", host.Name)
	for _, check := range host.Checks {
		mark, style, detail := "ok  ", ansi.Style{}.ForegroundColor(ansi.Green), check.Detail
		if !check.OK {
			mark, style = "FAIL", ansi.Style{}.ForegroundColor(ansi.Red)
		} else if onlyFailures {
			continue
		}
		if color {
			mark = style.Styled(mark)
		}
		if check.Remedy != "" {
			detail += "\nhint: " + check.Remedy
		}
		p.WriteString("  " + mark)
		p.line("  %-*s  %s", width, check.Name, strings.ReplaceAll(detail, "\n", "\n"+strings.Repeat(" ", width+len("  FAIL    "))))
	}
}

type resetCommand struct {
	Names []string `arg:"" name:"name" complete:"hosts" help:"The host."`
	jsonFlag
}

func (c *resetCommand) Run(a *app) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	hosts, err := cfg.FindHosts(c.Names)
	if err != nil {
		return err
	}
	book, err := a.ledger()
	if err != nil {
		return err
	}
	var names []string
	for _, host := range hosts {
		if err := book.Remember(host.Name, artifacts.HostRecord{}); err != nil {
			return err
		}
		names = append(names, host.Name)
	}
	return a.show(c.JSON, map[string]any{"reset": names}, func(p *page) {
		p.line("%s: the breaker is closed, and the latency reference forgotten", strings.Join(names, ", "))
	})
}
