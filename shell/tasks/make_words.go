package tasks

import (
	"path"
	"slices"
	"strings"
)

const makeFunctions = `shell eval file guile wildcard abspath realpath if or and foreach call let intcmp value origin flavor info warning error ` +
	`strip sort (pat)?subst filter(-out)? findstring (first|last)?word words wordlist add(pre|suf)fix (not)?dir basename suffix join`

// wordFunction is one of make's functions that only rearrange text. Its arguments are expanded.
func wordFunction(function string, arguments []string) string {
	last := arguments[len(arguments)-1]
	first, second, words := strings.TrimSpace(arguments[0]), strings.TrimSpace(arguments[min(1, len(arguments)-1)]), strings.Fields(last)
	if isListed(function, "strip sort") || isListed(function, "filter filter-out") && isComputed(first+last) {
		return last
	} else if isComputed(strings.Join(arguments, "")) || isListed(function, "file guile intcmp join words") {
		return Unknown
	}
	fits := func(word string) bool {
		return slices.ContainsFunc(strings.Fields(first), func(pattern string) bool { _, fits := stemOf(pattern, word); return fits })
	}
	for i, word := range words {
		switch function {
		case "subst":
			return strings.ReplaceAll(last, arguments[0], arguments[min(1, len(arguments)-1)])
		case "firstword":
			return word
		case "lastword":
			return words[len(words)-1]
		case "filter", "filter-out":
			if fits(word) != (function == "filter") {
				words[i] = ""
			}
		case "patsubst":
			if stem, fits := stemOf(first, word); fits {
				words[i] = strings.Replace(second, "%", stem, 1)
			}
		case "addprefix":
			words[i] = first + word
		case "addsuffix":
			words[i] = word + first
		case "dir":
			words[i] = path.Dir(word) + "/"
		case "notdir":
			words[i] = path.Base(word)
		case "basename":
			words[i] = strings.TrimSuffix(word, path.Ext(word))
		default:
			return Unknown
		}
	}
	return bounded(strings.Join(words, " "))
}
