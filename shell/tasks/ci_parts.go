package tasks

import "fmt"

// otherKeys leaves a step for each key that is neither read nor known to be harmless.
func (w *walk) otherKeys(part table, listed string, at *scope) {
	for _, key := range keys(part) {
		if !isListed(key, listed) {
			w.add(*at, Unknown, key)
		}
	}
}

// sharedSteps reads steps that jobs share. Each job gets the variables that they set, even if they were read for another.
func (w *walk) sharedSteps(within, job *scope, read func(), call ...string) {
	key, before := fmt.Sprint(within.file, call), len(within.exported)
	if w.enters(*within, call...) {
		read()
		set := merged(w.setBy[key])
		for _, name := range within.exported[before:] {
			set[name] = Unknown
		}
		w.setBy[key] = set
	}
	job.export(w.setBy[key])
}
