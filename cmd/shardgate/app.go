package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"shardgate/artifacts/ledger"
	"shardgate/artifacts/source"
	"shardgate/cmd/board"
	"shardgate/cmd/config"
	"shardgate/pool"
	"shardgate/remote"
	"shardgate/remote/sshlink"
	"shardgate/shell"
)

// app is what every command is given. It opens each thing when it is first needed, so that reading
// the ledger takes no config, and with --ledger no repository.
type app struct {
	ctx            context.Context
	globals        *globals
	stdout, stderr io.Writer

	openRepo *source.Repo
	network  *sshlink.Network
	board    atomic.Pointer[board.Board]
}

func (a *app) repo() (repo *source.Repo, err error) {
	if a.openRepo != nil {
		return a.openRepo, nil
	}
	dir, err := os.Getwd()
	if err == nil {
		a.openRepo, err = source.Open(a.ctx, dir)
	}
	return a.openRepo, err
}

func (a *app) ledger() (*ledger.Ledger, error) {
	if a.globals.Ledger != "" {
		return ledger.Open(expandHome(a.globals.Ledger))
	}
	repo, err := a.repo()
	if err != nil {
		return nil, err
	}
	dir, err := ledger.DefaultDir(repo.LocalName())
	if err != nil {
		return nil, err
	}
	return ledger.Open(dir)
}

func (a *app) findRun(id string) (*ledger.Run, error) {
	book, err := a.ledger()
	if err != nil {
		return nil, err
	}
	return book.Find(id)
}

// expandHome serves where no shell has: in --flag=~/x, a crontab's variables and a systemd unit.
func expandHome(name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.Join(home, name[2:])
	}
	return name
}

// configPath is as short as it can be, since every message about the config begins with it.
func (a *app) configPath() (string, error) {
	if a.globals.Config != "" {
		return expandHome(a.globals.Config), nil
	}
	repo, err := a.repo()
	if err != nil {
		return "", err
	}
	if here, _ := os.Getwd(); here == repo.Root {
		return config.FileName, nil
	}
	return filepath.Join(repo.Root, config.FileName), nil
}

// config is never nil: beside an error it is what could be read.
func (a *app) config() (*config.Config, error) {
	path, err := a.configPath()
	if err != nil {
		return &config.Config{}, err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && a.globals.Config == "" {
		if err := config.Mislaid(path, "."); err != nil {
			return &config.Config{}, err
		}
		path = ""
	}
	return config.Load(path, expandHome(a.globals.Pool))
}

// hostsOf gives the named hosts, or all, their routes. Nothing is connected yet.
func (a *app) hostsOf(cfg *config.Config, names []string) (pool.Options, error) {
	chosen, err := cfg.ChooseHosts(names)
	if err != nil {
		return pool.Options{}, err
	}
	options := pool.Options{Rules: cfg.Rules}
	for _, host := range chosen {
		host.Route = remote.Local{}
		if !host.Local {
			host.Route = a.ssh(cfg).Route(host.Target, host.Via)
		}
		options.Hosts = append(options.Hosts, host.Host)
	}
	options.Repo, err = a.repo()
	return options, err
}

func (a *app) ssh(cfg *config.Config) *sshlink.Network {
	if a.network == nil {
		a.network = sshlink.New(cfg.SSH)
		a.network.OnPrompt(func() (resume func()) {
			if live := a.board.Load(); live != nil {
				return live.Pause()
			}
			return func() {}
		})
	}
	return a.network
}

// selection narrows the config to some of its hosts and suites.
type selection struct {
	Hosts []string `placeholder:"HOST" complete:"hosts" help:"Use only these hosts."`
	Suite []string `placeholder:"NAME" complete:"suites" help:"Take only this suite; may be repeated."`
}

// poolFor is the pool with the suites as they are at a commit, but without their secrets.
func (a *app) poolFor(cfg *config.Config, commit string, only selection) (pool.Options, error) {
	options, err := a.hostsOf(cfg, only.Hosts)
	if err != nil {
		return options, err
	}
	options.Repo.Unneeded, options.Repo.UnneededLFS = cfg.CanDoWithout, cfg.UnneededLFS
	var told config.Remarks
	options.Suites, told, err = a.suitesAt(cfg, commit, only.Suite)
	for _, line := range told.Detected {
		a.say(line)
	}
	for _, line := range told.Warnings {
		a.warn(line)
	}
	return options, err
}

func (a *app) suitesAt(cfg *config.Config, commit string, names []string) (suites []shell.Suite, told config.Remarks, err error) {
	repo, err := a.repo()
	if err != nil {
		return nil, told, err
	}
	tree, err := repo.Tree(a.ctx, commit)
	if err != nil {
		return nil, told, err
	}
	suites, told, err = cfg.Suites(tree, names)
	for i := range suites {
		suites[i].EmptySubmodules, suites[i].UnneededLFS = tree.AbsentSubmodules(), cfg.UnneededLFS
		suites[i].Detected.Commit = commit
	}
	return suites, told, err
}

// takeSecrets comes before any of the project's code runs. On this machine that code inherits the
// environment, and a webhook's address need not look like a credential, so it is taken out.
func takeSecrets(cfg *config.Config, suites []shell.Suite) (map[string]string, error) {
	secrets, err := cfg.Secrets(suites)
	for _, name := range cfg.NotifyVariables() {
		_ = os.Unsetenv(name)
	}
	return secrets, err
}

// release ends all that the command has opened.
func (a *app) release() {
	a.closeBoard()
	if a.network != nil {
		_ = a.network.Close()
	}
}
