package tasks

import (
	"cmp"
	"regexp"
	"strings"

	"shardgate/shell"
)

// What is particular to each tool that keeps its tasks among other settings.
var (
	poe = settingsTool{
		"poe", "poe", "pyproject.toml poe_tasks.*", `(tool\.poe\.)?(groups\.[^.]+\.)?tasks`, `(tool\.poe\.)?(env(file)?|shell_interpreter)`,
		`(tool\.poe\.)?(include(_script)?|default_(array_item_)?task_type)`, true,
	}
	pdm = settingsTool{"pdm", "pdm run", "pyproject.toml", `scripts`, `scripts\._\.(env(_file)?|working_dir)`, ``, true}
	// Its runner stands in front of each command.
	taskipy = settingsTool{"taskipy", "task", "pyproject.toml", `tasks`, `settings\.cwd`, `settings\.runner`, false}
	hatch   = settingsTool{
		"hatch", "hatch run", "pyproject.toml hatch.toml", `envs\..+\.(extra-)?scripts`, `envs\..+\.(env-vars|(pre|post)-install-commands)`,
		`envs\..*overrides\..*[.-](env-vars|scripts|install-commands|args) env\.collectors\.custom`, true,
	}
	pixi = settingsTool{"pixi", "pixi run", "pixi.toml pyproject.toml", `((feature|target|environments)\..+\.)?tasks`, `(.*\.)?activation\.env`, `(.*\.)?activation\.scripts`, false}
	mise = settingsTool{
		"mise", "mise run", "mise.toml mise.*.toml .mise.toml .mise.*.toml .config/mise.toml .config/mise.*.toml mise/*.toml .mise/*.toml .config/mise/*.toml " +
			"mise/conf.d/*.toml .mise/conf.d/*.toml .config/mise/conf.d/*.toml mise/conf.d/*/mise.toml .mise/conf.d/*/mise.toml .config/mise/conf.d/*/mise.toml",
		`tasks`, `env dotenv (settings\.)?env_file task_config\.(dir|shell)`, `include task_config\.includes wrappers monorepo\.task_defaults deps\.[^.]+\.run`, false,
	}
)

func (t settingsTool) lacksShell() bool { return t.name == "poe" || t.name == "pdm" }

var miseTaskFile = regexp.MustCompile(`^(?:\.?mise[-/]|\.config/mise/)tasks/(.+?)(?:/_default)?(\.\w+)?$`)

// defineFiles takes the scripts and the tables of tasks in mise's folders.
func (s *settings) defineFiles() {
	for _, file := range s.tree.Files() {
		name, isInside := strings.CutPrefix("/"+file, strings.TrimSuffix(s.here(), "/")+"/")
		if parts := miseTaskFile.FindStringSubmatch(name); !isInside || parts == nil {
			continue
		} else if strings.HasPrefix(text(s.tree, file), "#!") {
			s.define("", table{strings.ReplaceAll(parts[1], "/", ":"): shell.Quote("/" + file)})
		} else if parts[2] == ".toml" {
			tasks, err := readTable(s.tree, file)
			if s.define("", tasks); err != nil {
				s.lost = append(s.lost, "include "+name)
			}
		}
	}
}

// templateValue keeps a step for a template of mise that runs a command.
func templateValue(expression string) string {
	if strings.Contains(expression, "exec(") {
		return "$(" + Unknown + ")"
	}
	return Unknown
}

// sees tells whether a task is within reach of another's definition. Hatch's belong to an environment, and to those that inherit from it.
func (s *settings) sees(from definition, name string) bool {
	if from.environment == "" {
		return s.written[name] != nil
	}
	environment := from.environment
	for range deepestInclude {
		if s.written[environment+":"+name] != nil {
			return true
		}
		environment = cmp.Or(s.templates[environment], "default")
	}
	return false
}

// withParameters makes a variable of each that Poe fills from the command line.
func (t task) withParameters(definition any) task {
	own, _ := definition.(table)
	for _, parameter := range list(own["args"]) {
		named, isTable := parameter.(table)
		if !isTable {
			named = table{"name": parameter}
		}
		names := scalars(named["name"])
		if names == nil {
			names = keys(named)
		}
		for _, name := range names {
			t.env = merged(t.env, map[string]string{strings.ReplaceAll(name, "-", "_"): Unknown})
		}
	}
	return t
}
