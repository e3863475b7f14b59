package sshlink

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	listingLine = regexp.MustCompile(`(?im)^[ \t\x{FEFF}]*(host|include)[ \t=]+(.*)`)
	configWord  = regexp.MustCompile(`"[^"]*"|\S+`)
)

// Aliases lists the plain Host names of an ssh config and the files that it includes, in their order.
// An empty path means the user's own config, and a file that cannot be read has none.
func Aliases(configPath string) []string {
	var aliases []string
	read := map[string]bool{}
	var visit func(path string)
	visit = func(path string) {
		if read[path] {
			return
		}
		read[path] = true
		text, _ := os.ReadFile(path)
		for _, line := range listingLine.FindAllStringSubmatch(string(text), -1) {
			for _, word := range configWord.FindAllString(line[2], -1) {
				if strings.HasPrefix(word, "#") {
					break
				}
				word = strings.Trim(word, `"`)
				if strings.EqualFold(line[1], "include") {
					for _, file := range included(word) {
						visit(file)
					}
				} else if word != "" && !strings.ContainsAny(word, "*?!") && !slices.Contains(aliases, word) {
					aliases = append(aliases, word)
				}
			}
		}
	}
	visit(cmp.Or(configPath, expandHome("~/.ssh/config")))
	return aliases
}

func included(pattern string) []string {
	if pattern = expandHome(pattern); !filepath.IsAbs(pattern) {
		pattern = expandHome("~/.ssh/" + pattern)
	}
	files, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
	return files
}
