package tasks

import "strings"

// Without their underscores, these keys of tox 3, tox 4 and their common plugins are read, or change nothing of which commands run.
const (
	toxCoreKeys = `envlist requires minversion provisiontoxenv skipmissinginterpreters (tox)?workdir tempdir venvredirect(env)? nopackage skips?dist ` +
		`isolatedbuild(env)? package(env|root) setupdir labels ignorebasepythonconflict dist(share|dir) indexserver`
	toxEnvironmentKeys = `commands(pre|post|retry)? (extrasetup|recreate|interruptpost)commands (install|listdependencies)command setenv changedir ` +
		`factors description depends platform runner (disallow)?passenv (allow|white)listexternals env(tmp|log)?dir (meta|pkg)dir recreate ` +
		`parallelshowoutput (suicide|interrupt|terminate)timeout argsarepaths ignore(errors|outcome) failfast (default)?basepython(file)? ` +
		`deps dependencygroups pylock constraints extras skipinstall usedevelop package(toxenvtype|glob)? wheelbuildenv configsettings\w+ freshsubprocess ` +
		`(system)?sitepackages alwayscopy download virtualenvspec pippre constrainpackagedeps usefrozenconstraints uv\w+ (only|nodefault)?groups ` +
		`conda\w+ lockeddeps wheel withdev`
)

// settings are an environment's own, over those of its template, over those of all.
func (f toxFile) settings(name string) map[string]string {
	all, section := merged(f.sections["testenv"]), "testenv:"
	for factor := range strings.SplitSeq(name, "-") {
		if section += factor; section == "testenv:"+name || f.sections[section]["factors"] != "" {
			for key, value := range f.sections[section] {
				if toxOnlyConditions.MatchString(value) {
					value += "\n" + all[key]
				}
				all[key] = value
			}
		}
		section += "-"
	}
	return all
}

// unreadSettings stand for what another section, a plugin or the caller's variables may make an environment run.
func (f toxFile) unreadSettings(own map[string]string) (t task) {
	all := merged(f.sections["tox"], f.sections["tox:tox"], own)
	for _, key := range keys(all) {
		// An external package is built by the commands of another section.
		if !isListed(key, toxCoreKeys+" "+toxEnvironmentKeys) || key == "package" && strings.Contains(all[key], "external") {
			t = t.with(unread(append([]string{key}, strings.Fields(all[key])...)...))
		}
	}
	if f.environment["TOX_OVERRIDE"]+f.environment["TOX_LABELS"]+f.environment["TOX_FACTORS"] != "" || f.tree.Has(resolve(f.dir, "toxfile.py")) {
		return t.with(unread("tox"))
	}
	return t
}
