package bisect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"shardgate/artifacts"
	"shardgate/pool"
	"shardgate/verdict/gate"
)

// prober turns the searches' wishes into requests, and the pool's answers into marks.
type prober struct {
	options  pool.Options
	pool     *pool.Pool
	line     []artifacts.Commit
	say      func(string)
	inFlight map[string]probe
	asked    int
	probes   int
}

type probe struct {
	*inquiry
	at int
	// path is the file's name at that commit.
	path string
	// listing says that it only asks which files the commit has.
	listing bool
}

func (p *prober) settle(ctx context.Context, cases []*inquiry) error {
	for open := slices.Clone(cases); ; {
		width := max(1, p.slots()/len(open))
		for _, c := range open {
			if err := p.advance(ctx, c, width); err != nil {
				return err
			}
		}
		if open = slices.DeleteFunc(open, func(c *inquiry) bool { return len(c.busy) == 0 }); len(open) == 0 {
			return nil
		}
		attempt, err := gate.NextAttempt(ctx, p.pool)
		if err != nil {
			return err
		}
		if probe, wanted := p.inFlight[attempt.Request]; wanted && (attempt.Final || attempt.GaveUp != nil || attempt.Listed != nil) {
			delete(p.inFlight, attempt.Request)
			if err := p.hear(ctx, probe, attempt); err != nil {
				return err
			}
		}
	}
}

func (p *prober) hear(ctx context.Context, probe probe, attempt artifacts.Attempt) error {
	if probe.listing && attempt.Listed != nil {
		probe.listed[probe.at] = attempt.Listed
		return p.start(ctx, probe.inquiry, probe.at)
	}
	p.probes++
	p.record(probe, probe.read(attempt, probe.at, probe.path))
	return nil
}

func (p *prober) record(probe probe, result mark) {
	if probe.tries[probe.at] == 0 {
		word := map[mark]string{good: "good", bad: "bad", skipped: "cannot be measured"}[result]
		p.say(fmt.Sprintf("%s at %s: %s", cmp.Or(probe.Path, "suite "+probe.Suite), artifacts.ShortHash(p.line[probe.at].Hash), word))
	}
	probe.record(probe.at, result)
}

// slots counts on the config, or one slot, for a host that has yet to answer.
func (p *prober) slots() (slots int) {
	for _, host := range p.pool.Snapshot().Hosts {
		if host.State != artifacts.HostDown {
			slots += max(1, host.Slots)
		}
	}
	return slots
}

func (p *prober) advance(ctx context.Context, c *inquiry, width int) error {
	for {
		needless := c.needless()
		for key, probe := range p.inFlight {
			if probe.inquiry == c && slices.Contains(needless, probe.at) {
				delete(p.inFlight, key)
				p.pool.Withdraw(key)
			}
		}
		next := c.next(width)
		if len(next) == 0 {
			return nil
		}
		for _, at := range next {
			if err := p.start(ctx, c, at); err != nil {
				return err
			}
		}
	}
}

// start submits a probe, unless git alone can answer it.
func (p *prober) start(ctx context.Context, c *inquiry, at int) error {
	names, err := p.namesAt(ctx, c, at)
	probe := probe{inquiry: c, at: at, path: names[c.Path]}
	if err == nil && c.listed[at] == nil && len(names) < len(c.files) {
		probe.listing, err = p.isGenerated(ctx, c)
	}
	request := artifacts.Request{Purpose: artifacts.PurposeProbe, Suite: c.Suite, Commit: p.line[at].Hash, Env: c.env, Host: c.host, Why: "to find the first bad commit"}
	for _, file := range c.files {
		if name, exists := names[file]; exists {
			request.Files = append(request.Files, name)
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		c.trouble = err.Error()
		p.record(probe, skipped)
		return nil
	case len(c.files) == 0 || probe.listing:
		request.Purpose, request.Files = artifacts.PurposeList, nil
	case c.Path != "" && probe.path == "" && len(c.passedAtBase) > 0:
		c.trouble = "the file is not there"
		p.record(probe, skipped)
		return nil
	case len(request.Files) == 0 || c.Path != "" && probe.path == "":
		// A file that is not there yet does not fail.
		p.record(probe, good)
		return nil
	}
	// Asked of a host, an incomplete commit would look like the broken setup that may be sought.
	if err := p.options.Repo.Complete(ctx, request.Commit); err != nil {
		c.trouble = err.Error()
		p.record(probe, skipped)
		return ctx.Err()
	}
	p.asked++
	request.Key = fmt.Sprintf("probe-%d", p.asked)
	request.Quiet = c.quiet
	p.inFlight[request.Key] = probe
	p.pool.Submit(request)
	return nil
}

// isGenerated reports whether setup makes one of a case's files, so that only a host can say if a commit has it.
func (p *prober) isGenerated(ctx context.Context, c *inquiry) (bool, error) {
	inGit, err := gate.ExistsAt(ctx, p.options.Repo, p.options.Suites, p.line[len(p.line)-1].Hash)
	return err == nil && slices.ContainsFunc(c.files, func(file string) bool { return !inGit(artifacts.FileID{Suite: c.Suite, Path: file}) }), err
}

// namesAt maps those of a case's files that a commit has to their names there.
func (p *prober) namesAt(ctx context.Context, c *inquiry, at int) (map[string]string, error) {
	commit := p.line[at].Hash
	exists, err := gate.ExistsAt(ctx, p.options.Repo, p.options.Suites, commit)
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	var renamed map[string]string
	for _, file := range c.files {
		if exists(artifacts.FileID{Suite: c.Suite, Path: file}) || slices.Contains(c.listed[at], file) {
			names[file] = file
			continue
		}
		if renamed == nil {
			diff, err := p.options.Repo.Diff(ctx, commit, p.line[len(p.line)-1].Hash)
			if err != nil {
				return nil, err
			}
			renamed = diff.Renamed
		}
		for _, now := range slices.Sorted(maps.Keys(renamed)) {
			// A Go package moves with its test files.
			if before := renamed[now]; now == file {
				names[file] = before
			} else if path.Dir(now) == file && strings.HasSuffix(now, "_test.go") {
				names[file] = path.Dir(before)
			}
		}
	}
	return names, nil
}
