package verdict

import (
	"slices"

	"shardgate/artifacts"
)

// aligned returns a result with its cases named as they first were at the cut. A name such
// as test_a[obj0] is a place in a list, and another commit or process may have another case there.
func (h *hearing) aligned(seen *sighting) *sighting {
	if seen == nil || h.namer == nil {
		return seen
	}
	if h.realigned[seen] == nil {
		result := *seen.FileResult
		result.Tests = NamedAs(h.namer.Tests, result.Tests)
		h.realigned[seen] = &sighting{by: seen.by, FileResult: &result}
	}
	return h.realigned[seen]
}

// alignCases gives the hearing its own view of the file's results.
func (h *hearing) alignCases() {
	f := h.file
	var named []artifacts.Test
	names, cases := map[string]bool{}, map[artifacts.Case]bool{}
	// A part, or a result that a fault cut short, has only some of the cases.
	for _, seen := range slices.Concat(f.sweeps, f.parts, f.together, f.alone) {
		known := len(named)
		for _, test := range seen.Tests {
			if test.Case != 0 && !names[test.Name] && !cases[test.Case] {
				named = append(named, test)
			}
		}
		for _, test := range named[known:] {
			names[test.Name], cases[test.Case] = true, true
		}
	}
	if named != nil {
		h.namer, h.realigned = &sighting{FileResult: &artifacts.FileResult{Tests: named}}, map[*sighting]*sighting{}
	}
	h.sweeps, h.parts, h.together, h.alone = h.allAligned(f.sweeps), h.allAligned(f.parts), h.allAligned(f.together), h.allAligned(f.alone)
}

func (h *hearing) allAligned(list []*sighting) []*sighting {
	list = slices.Clone(list)
	for i, seen := range list {
		list[i] = h.aligned(seen)
	}
	return list
}

// NamedAs gives each test the name that its case has in model. One that model lacks keeps its name,
// as an edited test does, unless another has taken that.
func NamedAs(model, tests []artifacts.Test) []artifacts.Test {
	free := map[artifacts.Case][]string{}
	for _, test := range model {
		if test.Case != 0 {
			free[test.Case] = append(free[test.Case], test.Name)
		}
	}
	tests = slices.Clone(tests)
	taken, matched := map[string]bool{}, make([]bool, len(tests))
	// Cases with equal values keep their own names where they can.
	for _, mayMove := range []bool{false, true} {
		for i, test := range tests {
			names, at := free[test.Case], 0
			if matched[i] || len(names) == 0 {
				continue
			}
			if !mayMove {
				at = slices.Index(names, test.Name)
			}
			if at >= 0 {
				tests[i].Name, taken[names[at]], matched[i] = names[at], true, true
				free[test.Case] = slices.Delete(names, at, at+1)
			}
		}
	}
	for i, test := range tests {
		if _, isSpare := free[test.Case]; !matched[i] && (taken[test.Name] || isSpare) {
			tests[i].Name += " (another case)"
		}
	}
	return tests
}
