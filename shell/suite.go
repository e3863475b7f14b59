package shell

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"
)

// Suite says how one suite is set up and started on a host.
type Suite struct {
	Name   string
	Runner string
	// Command starts the runner; empty means the runner's usual command.
	Command string
	// Dir is relative to the repository, clean, and "." at the root. Every command runs in it.
	Dir string
	// Include and Exclude are doublestar patterns, relative to the repository.
	Include, Exclude []string
	Deps             Deps

	Setup, SlotSetup, SlotTeardown string
	// Timeout is for one file; SetupTimeout for the install, the setup, a slot's setup or a listing.
	Timeout, SetupTimeout time.Duration
	// Env's values may hold $NAME or ${NAME}, which are expanded on the host. Nothing else is.
	Env map[string]string
	// Secrets names variables of the controller's environment.
	Secrets     []string
	PrivateHome bool
	// EmptySubmodules are those that hosts do not get. They are here to be part of the Recipe: what was
	// listed or measured without them says nothing of the commit with them.
	EmptySubmodules []string `json:",omitempty"`
	// UnneededLFS is here for the same reason.
	UnneededLFS []string `json:",omitempty"`
	// Detected follows from the commit, and so is no part of the Recipe.
	Detected Detected `json:"-"`
}

// Label is the suite's name, or its runner's if it has none.
func (s Suite) Label() string { return cmp.Or(s.Name, s.Runner) }

// Detected says what of a suite was read from one commit's files, and may be otherwise at another.
type Detected struct {
	// Name is the one that detection gave.
	Name string
	// Commit is the one that it was read from.
	Commit                  string
	Command, Install, Setup bool
}

// Deps is an install that is skipped while its inputs are unchanged.
type Deps struct {
	Install string
	// Inputs are doublestar patterns and Paths are folders or files, both relative to the suite's Dir.
	Inputs, Paths []string
}

// Recipe is a digest of all that can change the suite's results, beside the commit and the host.
func (s Suite) Recipe() string { return Digest(s) }

// Digest is a short, stable name for plain data.
func Digest(values ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(values); err != nil {
		panic(err)
	}
	return hex.EncodeToString(hash.Sum(nil))[:16]
}
