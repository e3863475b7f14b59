package shell

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// HostScripts are installed on each host, all in the folder "host". boot.sh tells how they start.
//
//go:embed host
var HostScripts embed.FS

// Boot opens a conversation with a host.
//
//go:embed host/boot.sh
var Boot string

// Receive takes in what is shipped to a host.
//
//go:embed host/receive.sh
var Receive string

// Line makes a bash command that is one line long, whatever its words hold.
func Line(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strings.ReplaceAll(Quote(word), "\n", `'$'\n''`)
	}
	return strings.Join(quoted, " ") + "\n"
}

// Installer returns the line with which Boot installs the files of some folders, and their digest.
func Installer(folders ...fs.FS) (line, digest string) {
	var commands []string
	for _, folder := range folders {
		err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(folder, path)
			commands = append(commands, strings.TrimSuffix(Line("put", path, string(content)), "\n"))
			return err
		})
		if err != nil {
			panic(err) // The folders are embedded.
		}
	}
	return strings.Join(commands, "; ") + "\n", Digest(commands)
}

var variable = regexp.MustCompile(`\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))`)

// Exports returns bash that exports secrets as they are, and then env. In env's values $NAME and
// ${NAME} are expanded if NAME is set, also by env itself; all else stays as written.
func Exports(secrets, env map[string]string) string {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		fmt.Fprintf(&script, "export %s=%s\n", name, Quote(secrets[name]))
	}
	pending := maps.Clone(env)
	var export func(name string)
	export = func(name string) {
		value, ok := pending[name]
		if !ok {
			return
		}
		delete(pending, name)
		var word strings.Builder
		end := 0
		for _, at := range variable.FindAllStringIndex(value, -1) {
			written := value[at[0]:at[1]]
			used := strings.Trim(written, "${}")
			export(used)
			// Versions of bash disagree on quotes inside braces, so what was written waits in a variable.
			asWritten := fmt.Sprint("SG_AS_WRITTEN_", script.Len())
			fmt.Fprintf(&script, "%s=%s\n", asWritten, Quote(written))
			expansion := `%s"${%s-$%s}"`
			if used == strings.ToLower(used) {
				// The host's scripts have such variables of their own, which are not exported.
				expansion = `%s"$(printenv %s || echo "$%s")"`
			}
			fmt.Fprintf(&word, expansion, Quote(value[end:at[0]]), used, asWritten)
			end = at[1]
		}
		fmt.Fprintf(&script, "export %s=%s%s\n", name, word.String(), Quote(value[end:]))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		export(name)
	}
	return script.String()
}
