package config

import (
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

// CanDoWithout reports whether the config names a submodule's folder as one that no test needs.
func (c *Config) CanDoWithout(folder string) bool {
	return slices.ContainsFunc(c.unneededSubmodules, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, folder) })
}
