package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"shardgate/cmd/config"
	"shardgate/shell/runner"
)

type initCommand struct {
	Hosts []string `arg:"" optional:"" name:"host" complete:"aliases" help:"An alias of your ssh config, user@address:port, or local. With none, this machine is the pool."`
	Via   []string `placeholder:"BASTION" complete:"aliases" help:"Reach the hosts through this bastion; may be repeated."`
}

func (*initCommand) Help() string {
	return `Detects the runners and how to install their dependencies from the files of HEAD. It never overwrites a config.

    shardgate init
    shardgate init ci-1 ci-2 local
    shardgate init ci@10.0.0.5 --via jump@bastion.example.com`
}

func (c *initCommand) Run(a *app) error {
	path, err := a.configPath()
	if err != nil {
		return err
	}
	exists := fmt.Errorf("%s already exists\nhint: edit it, or name another file with --config", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	head, err := a.cut(question{})
	if err != nil {
		return err
	}
	empty, _ := config.Load("", "")
	detected, err := a.poolFor(empty, head, selection{})
	if err != nil {
		return err
	}
	tree, err := detected.Repo.Tree(a.ctx, head)
	if err != nil {
		return err
	}
	undetected := runner.PassedOver(tree, ".", detected.Suites)
	hosts := strings.Fields(strings.ReplaceAll(strings.Join(c.Hosts, " "), ",", " "))
	text, err := config.Draft(detected.Suites, undetected, hosts, c.Via)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return exists
	}
	if err == nil {
		_, err = file.WriteString(text)
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("%w\nhint: name another file with --config", err)
	}
	return a.show(false, nil, func(p *page) {
		p.line("wrote %s", path)
		for _, tests := range undetected {
			p.line("first: complete or delete the suite %s there", tests.Suite.Name)
		}
		p.line("next: `shardgate hosts` checks the pool, and `shardgate run` gates HEAD")
	})
}
