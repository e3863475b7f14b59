package gate

import (
	"cmp"
	"maps"
	"slices"

	"shardgate/artifacts"
)

// Names for the files that the pool put in no shard. With several suites, the suite's is added.
const (
	shardRest    = "rest"
	shardCarried = "carried"
)

// shardBook knows which shard each file of the sweep is in: the last that was given it.
type shardBook struct {
	holders  map[artifacts.FileID]*holder
	attempts map[string]*holder
	// The files that are neither measured nor abandoned wait for a slot, while the run is live.
	measured, abandoned map[artifacts.FileID]bool
}

// holder is an attempt of the sweep.
type holder struct {
	shard, host string
	// rank is the order of launch.
	rank            int
	running, reused bool
}

func newShardBook() *shardBook {
	return &shardBook{
		holders: map[artifacts.FileID]*holder{}, attempts: map[string]*holder{},
		measured: map[artifacts.FileID]bool{}, abandoned: map[artifacts.FileID]bool{},
	}
}

// inherit enters what earlier controllers launched. The pool will collect what is unfinished.
func (b *shardBook) inherit(launched, unfinished []artifacts.Attempt) {
	b.launch(launched...)
	for _, holder := range b.attempts {
		holder.running, holder.reused = false, true
	}
	for _, attempt := range unfinished {
		if holder := b.attempts[attempt.ID]; holder != nil {
			holder.running = true
		}
	}
}

// allHeard reports whether every attempt of the sweep has been handed over.
func (b *shardBook) allHeard() bool {
	for _, holder := range b.attempts {
		if holder.running {
			return false
		}
	}
	return true
}

func (b *shardBook) launch(attempts ...artifacts.Attempt) {
	for _, attempt := range attempts {
		if attempt.Purpose != artifacts.PurposeSweep || attempt.Shard == "" || b.attempts[attempt.ID] != nil {
			continue
		}
		holder := &holder{shard: attempt.Shard, host: attempt.Host, rank: len(b.attempts), running: true}
		b.attempts[attempt.ID] = holder
		for _, path := range attempt.Files {
			b.holders[artifacts.FileID{Suite: attempt.Suite, Path: path}] = holder
		}
	}
}

func (b *shardBook) finish(attempt artifacts.Attempt) {
	if attempt.Purpose != artifacts.PurposeSweep {
		return
	}
	b.launch(attempt)
	if holder := b.attempts[attempt.ID]; holder != nil {
		holder.running = false
	}
	for _, result := range attempt.Results {
		b.measured[artifacts.FileID{Suite: attempt.Suite, Path: result.Path}] = true
	}
	for _, path := range attempt.Abandoned() {
		b.abandoned[artifacts.FileID{Suite: attempt.Suite, Path: path}] = true
	}
}

func (b *shardBook) clone() *shardBook {
	return &shardBook{holders: maps.Clone(b.holders), attempts: b.attempts, measured: maps.Clone(b.measured), abandoned: b.abandoned}
}

// adopt puts a file that is in no shard into one that stands for such files.
func (b *shardBook) adopt(id artifacts.FileID, shard string, carried bool) {
	if b.holders[id] == nil {
		b.holders[id] = &holder{shard: shard, rank: len(b.attempts), reused: carried}
		b.measured[id] = b.measured[id] || carried
	}
}

// list returns the shards in the order of their names.
func (b *shardBook) list(live bool) []artifacts.Shard {
	type entry struct {
		artifacts.Shard
		last *holder
	}
	entries := map[string]*entry{}
	for id, holder := range b.holders {
		e := entries[holder.shard]
		if e == nil {
			e = &entry{Shard: artifacts.Shard{ID: holder.shard, Suite: id.Suite, State: artifacts.ShardDone, Reused: true}, last: holder}
			entries[holder.shard] = e
		}
		if holder.rank >= e.last.rank {
			e.last, e.Host = holder, holder.host
		}
		e.Files, e.Reused = append(e.Files, id.Path), e.Reused && holder.reused && b.measured[id]
		switch {
		case live && holder.running:
			e.State = artifacts.ShardRunning
		case b.measured[id] || e.State == artifacts.ShardRunning:
		case live && !b.abandoned[id]:
			e.State = artifacts.ShardWaiting
		case e.State == artifacts.ShardDone:
			e.State = artifacts.ShardUnmeasured
		}
	}
	shards := make([]artifacts.Shard, 0, len(entries))
	for _, e := range entries {
		slices.Sort(e.Files)
		shards = append(shards, e.Shard)
	}
	// Shorter names first puts s2 before s10.
	slices.SortFunc(shards, func(a, b artifacts.Shard) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	return shards
}
