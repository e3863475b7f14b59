package main

import (
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"shardgate/artifacts"
	"shardgate/remote/sshlink"
)

// The scripts run `shardgate __complete WORD...` with the words up to the cursor, and offer the lines
// that it prints, or file names if it prints offerFiles.
const (
	completeWord = "__complete"
	offerFiles   = ":files"
)

//go:embed completions
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `Add one of these lines:

    eval "$(shardgate completion bash)"     in ~/.bashrc
    eval "$(shardgate completion zsh)"      in ~/.zshrc, after compinit
    shardgate completion fish | source      in ~/.config/fish/config.fish`
}

func (c *completionCommand) Run(a *app) error {
	script, err := completionScripts.ReadFile("completions/shardgate." + c.Shell)
	if err == nil {
		_, err = a.stdout.Write(script)
	}
	return err
}

// cursor is what some words say, even if they are no whole or valid command line.
type cursor struct {
	command    *kong.Node
	positional int
	// pending is the flag that waits for its value.
	pending *kong.Flag
	values  map[string]string
}

func cursorAfter(root *kong.Node, words []string) *cursor {
	at := &cursor{command: root, values: map[string]string{}}
	for _, flag := range root.Flags {
		if len(flag.Envs) > 0 {
			at.values[flag.Name] = os.Getenv(flag.Envs[0])
		}
	}
	for _, word := range words {
		at.pass(word)
	}
	return at
}

func (c *cursor) flags() []*kong.Flag {
	flags := slices.Concat(c.command.AllFlags(true)...)
	if c.command.DefaultCmd != nil {
		flags = append(flags, c.command.DefaultCmd.Flags...)
	}
	return flags
}

func (c *cursor) pass(word string) {
	name, value, joined := strings.Cut(word, "=")
	flags := c.flags()
	flag := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return "--"+flag.Name == name })
	child := slices.IndexFunc(c.command.Children, func(child *kong.Node) bool { return child.Name == word })
	switch {
	case c.pending != nil:
		c.values[c.pending.Name], c.pending = word, nil
	case flag >= 0 && joined:
		c.values[flags[flag].Name] = value
	case flag >= 0 && !flags[flag].IsBool():
		c.pending = flags[flag]
	case child >= 0:
		c.command = c.command.Children[child]
	case !strings.HasPrefix(word, "-"):
		c.positional++
	}
}

// complete prints no error: whatever cannot be read offers nothing.
func (a *app) complete(root *kong.Node, words []string) {
	if len(words) == 0 {
		words = []string{""}
	}
	at := cursorAfter(root, words[:len(words)-1])
	word, kept := words[len(words)-1], ""
	if flag, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(flag, "--") {
		at.pass(flag)
		word, kept = value, flag+"="
	}
	a.globals.Config, a.globals.Pool, a.globals.Ledger = at.values["config"], at.values["pool"], at.values["ledger"]

	var offers []string
	switch arguments := at.command.Positional; {
	case at.pending != nil:
		if comma := strings.LastIndexByte(word, ','); comma >= 0 && at.pending.IsSlice() {
			word, kept = word[comma+1:], kept+word[:comma+1]
		}
		offers = a.offers(at.pending.Value, at.values["run"])
	case strings.HasPrefix(word, "-"):
		for _, flag := range at.flags() {
			offers = append(offers, "--"+flag.Name)
		}
	case len(arguments) > 0:
		if last := len(arguments) - 1; at.positional <= last || arguments[last].IsSlice() {
			offers = a.offers(arguments[min(at.positional, last)], at.values["run"])
		}
	default:
		for _, child := range at.command.Children {
			offers = append(offers, child.Name)
		}
	}
	for _, offer := range offers {
		if offer == offerFiles {
			fmt.Fprintln(a.stdout, offerFiles)
		} else if strings.HasPrefix(offer, word) {
			fmt.Fprintln(a.stdout, artifacts.PlainLine(kept+offer))
		}
	}
}

// offers reads a value's "complete" tag, which names kinds of word, joined by +.
func (a *app) offers(value *kong.Value, runID string) (offers []string) {
	if value.Enum != "" {
		return value.EnumSlice()
	}
	for kind := range strings.SplitSeq(value.Tag.Get("complete"), "+") {
		offers = append(offers, a.wordsOf(kind, runID)...)
	}
	return offers
}

func (a *app) wordsOf(kind, runID string) (words []string) {
	switch kind {
	case "files":
		return []string{offerFiles}
	case "auto":
		return []string{"auto"}
	case "hosts":
		cfg, _ := a.config()
		for _, host := range cfg.Hosts {
			words = append(words, host.Name)
		}
	case "suites":
		cfg, _ := a.config()
		return cfg.SuiteNames()
	case "aliases":
		cfg, _ := a.config()
		return append(sshlink.Aliases(cfg.SSH.Config), "local")
	case "revisions":
		if repo, err := a.repo(); err == nil {
			refs, _ := repo.Git(a.ctx, "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags", "refs/remotes")
			return append(strings.Fields(refs), "HEAD")
		}
	case "runs":
		if book, err := a.ledger(); err == nil {
			return book.IDs()
		}
	case "shards", "tests":
		for _, shard := range a.shardsOf(runID) {
			if kind == "shards" {
				words = append(words, shard.ID)
			} else {
				words = append(words, shard.Files...)
			}
		}
	}
	return words
}

func (a *app) shardsOf(runID string) []artifacts.Shard {
	run, err := a.findRun(runID)
	if err != nil {
		return nil
	}
	status, _ := run.Status()
	return status.Shards
}
