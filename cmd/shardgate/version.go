package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"shardgate/artifacts/ledger"
)

// A release build sets these with -ldflags "-X main.version=… -X main.commit=…".
var version, commit string

type build struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	// Modified says that the source had uncommitted changes.
	Modified     bool   `json:"modified"`
	LedgerFormat int    `json:"ledger_format"`
	Go           string `json:"go"`
	Platform     string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: version, Commit: commit, LedgerFormat: ledger.Format, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = cmp.Or(b.Commit, setting.Value)
			case "vcs.modified":
				b.Modified = setting.Value == "true"
			}
		}
	}
	return b
}

func (b build) String() string {
	source := cmp.Or(b.Commit, "unknown")
	if b.Modified {
		source += " with changes"
	}
	return fmt.Sprintf("shardgate %s\ncommit %s\nledger format %d\n%s %s", cmp.Or(b.Version, "(devel)"), source, b.LedgerFormat, b.Go, b.Platform)
}

type versionCommand struct{ jsonFlag }

func (c *versionCommand) Run(a *app) error {
	return a.show(c.JSON, thisBuild(), func(p *page) { p.line("%s", thisBuild()) })
}
