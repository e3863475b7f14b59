package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/artifacts/ledger"
)

const (
	// auto stands for every shard that needs rerouting.
	auto = "auto"
	// vetLimit ends the wait for a host that neither answers nor refuses.
	vetLimit = time.Minute
)

// move is some files that are to be measured again.
type move struct {
	artifacts.Shard
	to string
	// loose files are in no shard of the pool's, and are planned like any others.
	loose bool
	// tried is set for known failures, which move only to a host that has none of these environments.
	tried []artifacts.Environment
}

// rerouteNow carries out the order for which a run was reopened.
func (c *controller) rerouteNow(ctx context.Context, order ledger.Order) error {
	moves, err := c.moves(order)
	if err == nil {
		moves, err = c.vet(ctx, moves, c.environments())
	}
	if err != nil {
		return err
	}
	_, err = c.carryOut(moves)
	return err
}

// rerouteLive carries out another command's order, while the run goes on.
func (c *controller) rerouteLive(ctx context.Context, order ledger.Order) {
	moves, err := c.moves(order)
	if err != nil {
		c.answer(order, nil, err)
		return
	}
	c.vetting++
	environments := c.environments()
	c.errands.Go(func() {
		moves, refusal := c.vet(ctx, moves, environments)
		c.comeBack(ctx, func() error {
			if c.vetting--; refusal != nil {
				c.answer(order, nil, refusal)
				return nil
			}
			said, err := c.carryOut(moves)
			c.answer(order, []byte(said), err)
			return err
		})
	})
}

// moves works out what an order means.
func (c *controller) moves(order ledger.Order) ([]move, error) {
	if order.To != "" && !hasHost(c.Pool.Hosts, order.To) {
		return nil, fmt.Errorf("the run's pool has no host %q\nhint: its hosts are %s", order.To, strings.Join(sortedKeys(hostSettings(c.Pool.Hosts)), ", "))
	}
	v := c.judge.Verdict()
	shards := c.allShards(v, true)
	if order.Reroute != auto {
		var names []string
		for _, shard := range shards {
			if names = append(names, shard.ID); shard.ID == order.Reroute {
				return []move{whole(shard, order.To)}, nil
			}
		}
		return nil, fmt.Errorf("run %s has no shard %q\nhint: `shardgate status` lists its shards: %s", c.run.ID, order.Reroute, cmp.Or(some(names), "none yet"))
	}

	unmeasured, known := map[artifacts.FileID]bool{}, map[artifacts.FileID]bool{}
	for _, finding := range slices.Concat(v.Unmeasured, c.lastUnmeasured) {
		// What was only stopped is still the judge's to ask for, and a reroute rechecks no more than a run.
		if finding.Reason != artifacts.ReasonStopped && finding.Reason != artifacts.ReasonNotChecked {
			unmeasured[fileOf(finding)] = true
		}
	}
	for _, finding := range v.Known {
		known[fileOf(finding)] = true
	}
	var moves []move
	for _, shard := range shards {
		among := func(files map[artifacts.FileID]bool) []string {
			return slices.DeleteFunc(slices.Clone(shard.Files), func(path string) bool {
				id := artifacts.FileID{Suite: shard.Suite, Path: path}
				return !files[id] || c.isRerouted(id)
			})
		}
		if open := among(unmeasured); len(open) > 0 {
			m := whole(shard, order.To)
			if m.loose {
				m.Files = open
			}
			moves = append(moves, m)
		} else if failing := among(known); len(failing) > 0 {
			shard.ID, shard.Files = strings.TrimSuffix(shard.ID, "-known")+"-known", failing
			moves = append(moves, move{Shard: shard, to: order.To, tried: c.triedIn(shard)})
		}
	}
	return moves, nil
}

func whole(shard artifacts.Shard, to string) move {
	return move{Shard: shard, to: to, loose: strings.HasPrefix(shard.ID, shardRest) || strings.HasPrefix(shard.ID, shardCarried)}
}

func (c *controller) triedIn(shard artifacts.Shard) (tried []artifacts.Environment) {
	files := set(shard.Files)
	for _, a := range c.attempts {
		if a.Purpose == artifacts.PurposeSweep && a.Suite == shard.Suite && slices.ContainsFunc(a.Results, func(r artifacts.FileResult) bool { return files[r.Path] }) {
			tried = append(tried, a.Env)
		}
	}
	return tried
}

type hostSuite struct{ host, suite string }

// environments has what each host was last seen to be, runner version and all.
func (c *controller) environments() map[hostSuite]artifacts.Environment {
	seen := map[hostSuite]artifacts.Environment{}
	for _, a := range c.attempts {
		if a.Commit == c.run.Commit && len(a.Results) > 0 {
			seen[hostSuite{a.Host, a.Suite}] = a.Env
		}
	}
	return seen
}

// vet refuses a named host that cannot take its files, and finds a host for known failures or
// drops them. It waits for hosts, and so touches nothing of the controller's but the pool.
func (c *controller) vet(ctx context.Context, moves []move, seen map[hostSuite]artifacts.Environment) ([]move, error) {
	ctx, cancel := context.WithTimeout(ctx, vetLimit)
	defer cancel()
	var vetted []move
	for _, m := range moves {
		if m.to != "" {
			if err := c.pool.Vet(ctx, m.to, m.Suite, m.Files); errors.Is(err, context.DeadlineExceeded) {
				return nil, fmt.Errorf("cannot reroute to %s: it gave no answer in %s\nhint: `shardgate hosts` checks it", m.to, vetLimit)
			} else if err != nil {
				return nil, fmt.Errorf("cannot reroute %s to %s: %w", m.ID, m.to, err)
			}
		}
		if m.tried != nil {
			if m.to = c.otherEnvironment(ctx, m, seen); m.to == "" {
				continue
			}
		}
		vetted = append(vetted, m)
	}
	return vetted, nil
}

func (c *controller) otherEnvironment(ctx context.Context, m move, seen map[hostSuite]artifacts.Environment) string {
	var (
		vetting sync.WaitGroup
		fit     sync.Map
	)
	for _, host := range c.Pool.Hosts {
		if m.to == "" || m.to == host.Name {
			vetting.Go(func() { fit.Store(host.Name, c.pool.Vet(ctx, host.Name, m.Suite, m.Files) == nil) })
		}
	}
	vetting.Wait()
	for _, host := range c.pool.Snapshot().Hosts {
		env := cmp.Or(seen[hostSuite{host.Name, m.Suite}], host.Env)
		if isFit, _ := fit.Load(host.Name); isFit == true && !slices.ContainsFunc(m.tried, env.Matches) {
			return host.Name
		}
	}
	return ""
}

// carryOut makes the moves, and returns what it said of them.
func (c *controller) carryOut(moves []move) (string, error) {
	var (
		lines    []string
		requests []artifacts.Request
	)
	for _, m := range moves {
		lines = append(lines, fmt.Sprintf("rerouting %s (%s) to %s", m.ID, count(len(m.Files), "file"), cmp.Or(m.to, "another host, if one fits")))
		if m.loose || !c.pool.Reroute(m.ID, m.to) {
			requests = append(requests, c.request(m, len(c.amendments.Reroutes)+len(requests)+1))
		}
	}
	if len(lines) == 0 {
		lines = []string{"no shard needs rerouting"}
	}
	// Stored first, so that a controller that takes over knows what the answers are to.
	c.amendments.Reroutes = append(c.amendments.Reroutes, requests...)
	if err := c.run.Amend(c.amendments); err != nil {
		return "", err
	}
	for _, request := range requests {
		c.expect(request)
	}
	c.submitReroutes(requests)
	said := strings.Join(lines, "\n")
	c.Say(said)
	return said, c.recorder.Note(artifacts.Event{Kind: artifacts.EventRun, Text: said})
}

func (c *controller) request(m move, number int) artifacts.Request {
	request := artifacts.Request{
		Key: fmt.Sprintf("reroute/%d/%s", number, m.ID), Purpose: artifacts.PurposeSweep, Why: "rerouted",
		Suite: m.Suite, Commit: c.run.Commit, Files: m.Files, Host: m.to, Force: m.to != "",
	}
	if !m.loose {
		request.Shard = m.ID
	}
	if m.to == "" && m.Host != "" {
		request.Avoid = []string{m.Host}
	}
	return request
}

// expect keeps the run open until a reroute is answered.
func (c *controller) expect(request artifacts.Request) {
	c.rerouted[request.Key] = map[artifacts.FileID]bool{}
	for _, path := range request.Files {
		c.rerouted[request.Key][artifacts.FileID{Suite: request.Suite, Path: path}] = true
	}
}

// submitReroutes asks for what is still open of the requests.
func (c *controller) submitReroutes(requests []artifacts.Request) {
	for _, request := range requests {
		open := c.rerouted[request.Key]
		request.Files = slices.DeleteFunc(slices.Clone(request.Files), func(path string) bool {
			return !open[artifacts.FileID{Suite: request.Suite, Path: path}]
		})
		if len(request.Files) > 0 {
			c.pool.Submit(request)
		}
	}
}

// settle strikes what an attempt answers off its reroute.
func (c *controller) settle(attempt artifacts.Attempt) {
	open := c.rerouted[attempt.Request]
	if open == nil {
		return
	}
	for _, result := range attempt.Results {
		delete(open, artifacts.FileID{Suite: attempt.Suite, Path: result.Path})
	}
	if files := attempt.Abandoned(); len(files) > 0 {
		for _, path := range files {
			delete(open, artifacts.FileID{Suite: attempt.Suite, Path: path})
		}
		c.notes = append(c.notes, fmt.Sprintf("a reroute could not measure %s again: %s", some(files), attempt.GaveUp.Message))
	}
	if len(open) == 0 {
		delete(c.rerouted, attempt.Request)
	}
}

func (c *controller) isRerouted(id artifacts.FileID) bool {
	for _, open := range c.rerouted {
		if open[id] {
			return true
		}
	}
	return false
}
