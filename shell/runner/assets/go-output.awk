# Reads a Go test binary's output, folded at 8000 bytes, in which ^V marks the testing package's own
# lines. It prints the text for the log, and appends to the journal each test's start and result, and
# the first and last lines of what belongs to a failed or unfinished test, or to none.

BEGIN {
	journal = ENVIRON["SHARDGATE_OUT"] "/go"
	mark = "\026"
	keep = 30
	budget = 1000000
}

function own(line,    verb, name, parent) {
	print line
	if (line == "PASS" || line == "FAIL") {
		print "summary " line >> journal
		current = ""
		return
	}
	verb = substr(line, 1, 9)
	sub(/[: ]+$/, "", verb)
	name = substr(line, 11)
	if (verb ~ /^--- /)
		sub(/ \([^(]*\)$/, "", name)
	name = substr(name, 1, 1000)
	if (verb == "=== RUN") {
		print "run " name >> journal
	} else if (verb ~ /^--- (PASS|FAIL|SKIP)$/) {
		print tolower(substr(verb, 5)) " " name >> journal
		if (verb == "--- FAIL") {
			# A panic, or an example's difference, follows this line.
			failed[name] = 1
			parent = name
			while (sub(/\/[^\/]*$/, "", parent))
				failedBelow[parent] = 1
		} else {
			if (!(name in failed))
				forget(name)
			name = ""
		}
	} else if (verb != "=== CONT" && verb != "=== NAME") {
		return
	}
	current = name
}

function slot(number) {
	return number < keep ? number : keep + number % keep
}

function text(line) {
	print line
	kept[current, slot(count[current]++)] = substr(line, 1, 400)
	if (line ~ /^(panic: |fatal error: )/ && cause == "")
		causeLines = keep
	if (causeLines-- > 0)
		cause = cause "|" substr(line, 1, 400) "\n"
}

function forget(name,    i) {
	for (i = 0; i < count[name] && i < 2 * keep; i++)
		delete kept[name, i]
	delete count[name]
}

function report(name,    i) {
	print "output " name >> journal
	for (i = 0; i < count[name]; i++) {
		if (i == keep && count[name] > 2 * keep) {
			print "|[...]" >> journal
			i = count[name] - keep
		}
		print "|" kept[name, slot(i)] >> journal
		budget -= length(kept[name, slot(i)]) + 2
	}
}

# Go marks an error no differently from a log, so the line of source that wrote each is looked up.
function failedItself(name,    i, at, code, number) {
	for (i = 0; i < count[name] && i < 2 * keep; i++) {
		if (kept[name, i] !~ /^ +[^ :]+\.go:[0-9]+: /)
			continue
		split(kept[name, i], at, ":")
		sub(/^ +/, "", at[1])
		if (!(at[1] in opened)) {
			opened[at[1]] = number = 0
			while ((getline code < at[1]) > 0)
				reports[at[1], ++number] = code !~ /[Ll]og|Print|Debug|Info|Warn/ || code ~ /\.(Error|Fatal)|assert|require/
			close(at[1])
		}
		if (reports[at[1], at[2]])
			return 1
	}
	return 0
}

{
	folded = length($0) == 8000
	line = carried $0
	carried = ""
	if (!index(line, mark)) {
		text(line)
		next
	}
	pieces = split(line, piece, mark)
	if (piece[1] != "")
		text(piece[1])
	if (folded && length(piece[pieces]) < 8000)
		carried = mark piece[pieces--]
	for (p = 2; p <= pieces; p++)
		own(piece[p])
}

END {
	# A test that an old subtest fails at both commits would otherwise be forgiven a new failure of its own.
	for (name in failedBelow)
		if (name in failed && name in count && failedItself(name))
			print "fail " name "/(itself)" >> journal
	printf "cause\n%s", cause >> journal
	for (name in count)
		if (budget > 0 || name == "")
			report(name)
}
