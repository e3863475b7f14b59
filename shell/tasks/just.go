package tasks

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"shardgate/shell"
)

const justValue = `'[^']*'|"[^"]*"|\x60[^\x60]*\x60|\w*\([^()]*(?:\([^()]*\)[^()]*)*\)|[^\s:]+`

var (
	justVariable  = regexp.MustCompile(`(?s)^(?:eager +)?((?:un)?export +|alias +|set +)?([\w-]+) *(?::= *(.*))?$`)
	justImport    = regexp.MustCompile(`^import\?? +['"](.*)['"]`)
	justModule    = regexp.MustCompile(`^mod(\??) +([\w-]+)(?: +['"](.*)['"])?$`)
	justRecipe    = regexp.MustCompile(`^@?([\w-]+)((?: +[$*+]*[\w-]+(?: *= *(?:` + justValue + `))?)*) *:([^=].*)?$`)
	justOddRecipe = regexp.MustCompile(`^@?([\w-]+) .*:`)
	justParameter = regexp.MustCompile(`([*+]?)(\$?)([\w-]+)(?: *= *(` + justValue + `))?`)
	justNeed      = regexp.MustCompile(`\( *([\w:-]+)((?: *(?:` + justValue + `)?)*?) *\)|[\w:-]+`)
	justArgument  = regexp.MustCompile(justValue)
	justAttribute = regexp.MustCompile(`([\w-]+)(?:\(((?:'[^']*'|"[^"]*"|[^()])*)\)|: *('[^']*'|"[^"]*"))?`)
	sourceFolder  = regexp.MustCompile(`\bsource_dir(ectory)?\(\)`)
	numbered      = regexp.MustCompile(`\$\{?[1-9]`)
)

// harmlessInJust are settings and attributes that change nothing of what a recipe may run. Any other that is not read makes it unread.
const harmlessInJust = `allow-duplicate-\S+ fallback ignore-comments positional-arguments quiet tempdir unstable lazy windows-\S+ export ` +
	`dotenv-(load|filename|path|override|required) default-list minimum-version indentation dry-run android timestamp continue ` +
	`group doc private confirm linux macos unix \w+bsd dragonfly windows (no-)?exit-message no-quiet parallel metadata extension default working-directory`

// rootJustfile is the variable by which a module is told which file it belongs to.
const rootJustfile = "root.justfile"

type recipe struct {
	parameters, needs string
	// attributes has each one's arguments, as written.
	attributes map[string]string
	body       []string
}

type justfile struct {
	source
	// recipes has one for each platform, or file, that defines the name. foreign has the command for each of a module.
	recipes map[string][]*recipe
	foreign map[string]string
	// variables and settings are expressions, and values the variables so far as they have been needed.
	variables, settings, values map[string]string
	exported, first             []string
	// eager are the variables that are computed even if the file is lazy, and lost the lines that cannot be followed.
	eager, lost []string
	// ofModules are the commands in its modules' variables, which run for any recipe.
	ofModules []string
}

func readJustfile(s source) book { return newJustfile(s).book() }

func newJustfile(s source) *justfile {
	j := &justfile{
		source: s, recipes: map[string][]*recipe{}, foreign: map[string]string{},
		variables: map[string]string{}, settings: map[string]string{}, values: merged(s.given),
	}
	j.parse(s)
	return j
}

func (j *justfile) book() book {
	names := merged(j.foreign)
	for name := range j.recipes {
		names[name] = ""
	}
	b := newBook(names, j.find)
	if b.unnamed, b.loading = j.first, j.loading(); j.lost != nil && len(b.usual) == 0 {
		b.usual = []string{"test"}
	}
	return b
}

func (s source) justCommand() string {
	return shell.Quote(append([]string{"just", "-f", "/" + s.file, "-d", s.here()}, assignments(s.given)...)...)
}

func (j *justfile) parse(s source) {
	open, attributes := &recipe{}, map[string]string{}
	var imports []string
	rest := strings.ReplaceAll(continuedComment.ReplaceAllString(s.text(), "$1"), "\\\n", " ")
	for rest = sourceFolder.ReplaceAllLiteralString(rest, "'"+path.Dir("/"+s.file)+"'"); rest != ""; {
		var line string
		line, rest = cutJustLine(rest)
		switch body := strings.TrimSpace(line); {
		case body == "":
		case line[0] == ' ' || line[0] == '\t':
			open.body = append(open.body, body)
		case line[0] == '[':
			for _, attribute := range justAttribute.FindAllStringSubmatch(body, -1) {
				attributes[attribute[1]] += attribute[2] + attribute[3] + ","
			}
		case justImport.MatchString(line):
			file := path.Join(path.Dir(s.file), justImport.FindStringSubmatch(line)[1])
			if imports = append(imports, file); !j.tree.Has(file) && line[len("import")] != '?' || len(s.includers) > deepestInclude {
				j.lost = append(j.lost, body)
			}
		default:
			open, attributes = &recipe{attributes: attributes}, map[string]string{}
			if open.attributes["windows"] == "" || open.attributes["linux"]+open.attributes["unix"]+open.attributes["macos"] != "" {
				j.declare(s, body, open)
			}
		}
	}
	// What a file defines itself wins.
	own := merged(j.variables)
	for _, file := range imports {
		if inner := s.included(file); inner.file != "" {
			j.parse(inner)
		}
	}
	j.variables = merged(j.variables, own)
}

// declare takes a line that is not indented. If that starts a recipe, it is the open one.
func (j *justfile) declare(s source, line string, open *recipe) {
	if module := justModule.FindStringSubmatch(line); module != nil {
		j.module(s, module[2], module[3], module[1] != "")
	} else if set := justVariable.FindStringSubmatch(line); set != nil {
		switch name := set[2]; strings.TrimSpace(set[1]) {
		case "alias":
			j.foreign[name] = j.justCommand() + " " + set[3]
		case "set":
			j.settings[name] = oneOf(j.settings[name], set[3])
		case "unexport":
		case "export":
			j.exported = append(j.exported, name)
			fallthrough
		default:
			if j.variables[name] = oneOf(j.variables[name], set[3]); strings.HasPrefix(line, "eager ") {
				j.eager = append(j.eager, name)
			}
		}
	} else if heading := justRecipe.FindStringSubmatch(line); heading != nil {
		open.parameters, open.needs = heading[2], heading[3]
		if j.recipes[heading[1]] = append(j.recipes[heading[1]], open); j.first == nil || open.attributes["default"] != "" {
			j.first = heading[1:2]
		}
	} else if name := justOddRecipe.FindStringSubmatch(line); name != nil && !isListed(name[1], "mod import") {
		j.foreign[name[1]] = unread(line).scripts[0]
	} else {
		j.lost = append(j.lost, line)
	}
}

// oneOf joins two definitions of a name into an expression that has the commands of both, and no known value.
func oneOf(old, expression string) string {
	if old == "" || old == expression {
		return expression
	}
	return old + " | " + expression
}

func (j *justfile) module(s source, name, file string, isOptional bool) {
	places := []string{name + ".just", name + "/mod.just", name + "/justfile", name + "/Justfile", name + "/.justfile"}
	if file != "" {
		places = []string{file, file + "/mod.just", file + "/justfile", file + "/Justfile", file + "/.justfile"}
	}
	for i := range places {
		places[i] = path.Join(path.Dir(s.file), places[i])
	}
	inner := s.included(places...)
	if inner.file == "" {
		if !isOptional {
			j.foreign[name], j.foreign[name+"::test"] = unread("mod", name).scripts[0], unread("mod", name).scripts[0]
		}
		return
	}
	inner.dir, inner.given = path.Dir(inner.file), map[string]string{rootJustfile: j.root()}
	j.foreign[name] = inner.justCommand()
	module := newJustfile(inner)
	j.ofModules = append(j.ofModules, module.loading()...)
	for _, own := range module.book().all {
		j.foreign[name+"::"+own] = inner.justCommand() + " " + own
	}
}

func (j *justfile) find(name string, arguments []string) (found task, exists bool) {
	if command := j.foreign[name]; command != "" {
		// A module gets what this file exports.
		return task{env: j.task(&recipe{}, nil).env, scripts: []string{command + " " + shell.Quote(arguments...)}}, true
	}
	for _, r := range j.recipes[name] {
		expressions := append(template.FindAllString(strings.Join(r.body, "\n"), -1), r.parameters, r.needs)
		found = found.with(task{scripts: j.commandsIn(expressions)}).with(j.task(r, arguments).settled())
	}
	return found, j.recipes[name] != nil
}

func (j *justfile) task(r *recipe, arguments []string) (t task) {
	exportsAll := j.isOn("export")
	parameters, positional := map[string]string{}, []string{}
	t.env = map[string]string{}
	for _, name := range keys(j.variables) {
		if exportsAll || slices.Contains(j.exported, name) {
			t.env[name] = j.value(name, nil)
		}
	}
	for _, parameter := range justParameter.FindAllStringSubmatch(r.parameters, -1) {
		value, taken := j.value(parameter[4], parameters), min(1, len(arguments))
		if parameter[1] != "" {
			taken = len(arguments)
		}
		if taken > 0 {
			value, arguments = strings.Join(arguments[:taken], " "), arguments[taken:]
		}
		if parameters[parameter[3]], positional = value, append(positional, value); exportsAll || parameter[2] != "" {
			t.env[parameter[3]] = value
		}
	}
	t.env["@"] = strings.Join(positional, " ")
	body := filled(strings.Join(r.body, "\n"), func(expression string) string { return j.value(expression, parameters) })
	switch shebang, _, _ := strings.Cut(body, "\n"); {
	case len(positional) > 0 && numbered.MatchString(body) && (j.isOn("positional-arguments") || r.attributes["positional-arguments"] != ""):
		t = unread("positional-arguments")
	case strings.HasPrefix(shebang, "#!") && isPlainShell(strings.Replace(shebang[2:], "env -S", "env", 1)), r.attributes["script"] != "":
		t.scripts = []string{body}
	case strings.HasPrefix(shebang, "#!"):
		t = unread(shebang)
	default:
		t.scripts = strings.Split(recipePrefix.ReplaceAllString(body, ""), "\n")
	}
	for _, need := range justNeed.FindAllStringSubmatch(r.needs, -1) {
		if need[1] == "" {
			t.needs = append(t.needs, need[0])
			continue
		}
		command := j.justCommand() + " " + need[1]
		for _, argument := range justArgument.FindAllString(need[2], -1) {
			if isListed(argument, `\+.* /.* if`) {
				t = t.with(unread(need[0]))
			}
			// An empty word would be lost, and the next would take its place.
			command += " " + shell.Quote(cmp.Or(j.value(argument, parameters), " "))
		}
		t.scripts = append([]string{command}, t.scripts...)
	}
	// Words that no parameter takes name more recipes.
	if len(arguments) > 0 {
		t.scripts = append(t.scripts, j.justCommand()+" "+shell.Quote(arguments...))
	}
	return t.with(j.surroundings(r))
}

func (j *justfile) isOn(setting string) bool {
	value, isSet := j.settings[setting]
	return isSet && value != "false"
}

// surroundings are what the settings and a recipe's attributes add to it.
func (j *justfile) surroundings(r *recipe) (t task) {
	t.dir = path.Join(j.value(j.settings["working-directory"], nil), j.value(strings.TrimSuffix(r.attributes["working-directory"], ","), nil))
	all := merged(j.settings, r.attributes)
	// In the root, that is where people call it from.
	if j.dir == "." && t.dir == "" {
		delete(all, "no-cd")
	}
	for _, name := range keys(all) {
		command := strings.NewReplacer("[", " ", "]", " ", ",", " ", "'", "", `"`, "").Replace(all[name])
		if startsShell := isListed(name, "shell script script-interpreter") && (isPlainShell(command) || all[name] == ","); !startsShell && !isListed(name, harmlessInJust) {
			t = t.with(unread(name, strings.TrimSpace(command)))
		}
	}
	if slices.ContainsFunc(keys(j.settings), func(name string) bool { return strings.HasPrefix(name, "dotenv-") && j.isOn(name) }) && j.hasDotenv() {
		t.env = fromFile
	}
	return t
}

func (j *justfile) hasDotenv() bool {
	name := j.value(j.settings["dotenv-path"]+j.settings["dotenv-filename"], nil)
	if name == "" {
		name = ".env"
	}
	for dir := resolve(j.dir, j.value(j.settings["working-directory"], nil)); !j.tree.Has(resolve(dir, name)) && name != Unknown; dir = path.Dir(dir) {
		if dir == path.Dir(dir) {
			return false
		}
	}
	return true
}
