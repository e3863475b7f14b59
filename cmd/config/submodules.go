package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// CanDoWithout refuses the submodules that are not checked out, unless the config names them as unneeded.
// Tests that read one would fail at both commits, or find no cases, and either way not block.
func (c *Config) CanDoWithout(absent []string) error {
	var needed []string
	for _, folder := range absent {
		if !slices.ContainsFunc(c.unneededSubmodules, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, folder) }) {
			needed = append(needed, strconv.Quote(folder))
		}
	}
	if len(needed) == 0 {
		return nil
	}
	return fmt.Errorf("these submodules are not checked out, so tests that need them would prove nothing: %[1]s\n"+
		"hint: run `git submodule update --init --recursive`; or, if no test needs them, begin %[2]s with unneeded_submodules = [%[1]s]",
		strings.Join(needed, ", "), FileName)
}
