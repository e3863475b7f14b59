package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shardgate/artifacts"
)

var (
	//go:embed assets/page.html
	pageSource string
	//go:embed assets/page.css
	pageStyle string
	//go:embed assets/page.js
	pageScript string
)

// What the page shows of one list, so that a browser opens it at once however bad the run was.
const (
	mostCards   = 100
	mostMembers = 400
	mostNames   = 5000
	mostFiles   = 10
	mostNotes   = 100
)

type page struct {
	Style      template.CSS
	Script     template.JS
	ScriptHash string

	Outcome, Word, Rest, Error, Started string
	Facts, Notes, Warnings              []string
	Lists                               []pageList
	Chart                               *chart
	Slowest                             []slowFile
}

type pageList struct {
	list
	Count  string
	Cards  []card
	Others string
}

// card is a group: its cause once, then each finding.
type card struct {
	Title, Reason, Why, Message string
	Members                     []member
	Crowd                       bool
	Others                      string
}

type member struct {
	Name, Reproduce string
	Sides           []side
	Commits         []string
}

// side is a finding's evidence at one commit.
type side struct {
	Title, Commit string
	Observations  []observation
}

type observation struct{ Status, Where, Message string }

type slowFile struct{ Name, Host, Time, Memory string }

// HTML writes one page that needs no other file and makes no request.
func HTML(w io.Writer, run Run) error {
	layout, err := template.New("page").Funcs(template.FuncMap{"count": count}).Parse(pageSource)
	if err != nil {
		return err
	}
	verdict, names := run.Verdict, newNamer(run.Verdict)
	hash := sha256.Sum256([]byte(pageScript))
	p := page{
		Style: template.CSS(pageStyle), Script: template.JS(pageScript), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
		Outcome: line(string(verdict.Outcome)), Error: artifacts.Message(verdict.Error),
		Facts: facts(verdict), Notes: capped(verdict.Notes, mostNotes, artifacts.Message), Warnings: warnings(run),
		Chart: newChart(newTimeline(run)), Slowest: slowest(run, names),
	}
	p.Word, p.Rest = headline(verdict)
	if !verdict.Started.IsZero() {
		p.Started = verdict.Started.UTC().Format("2006-01-02 15:04 MST")
	}
	for _, list := range lists(verdict) {
		p.Lists = append(p.Lists, newPageList(list, verdict, names))
	}
	return layout.Execute(w, p)
}

func newPageList(list list, verdict artifacts.Verdict, names namer) pageList {
	groups, others := choose(list.Findings, mostCards)
	nameAll := func(findings []artifacts.Finding, limit int) string {
		return strings.Join(capped(findings, limit, func(f artifacts.Finding) string { return names.name(f) + " (" + reason(f) + ")" }), "\n")
	}
	shown := pageList{list: list, Count: number(len(list.Findings)), Others: nameAll(others, mostNames)}
	for _, g := range groups {
		const mostInCrowd = 10
		detailed := min(len(g), mostInCrowd, mostMembers/len(groups))
		c := card{
			Title: g.title(names), Reason: reason(g[0]), Why: artifacts.Message(g[0].Why), Message: artifacts.Message(g[0].Message),
			Crowd: len(g) > 1, Others: nameAll(g[detailed:], mostNames/len(groups)),
		}
		for _, finding := range g[:detailed] {
			c.Members = append(c.Members, member{
				Name: names.name(finding), Reproduce: artifacts.Plain(finding.Reproduce),
				Sides: sides(finding, verdict), Commits: capped(finding.Commits, mostFiles, describeCommit),
			})
		}
		shown.Cards = append(shown.Cards, c)
	}
	return shown
}

// sides sorts evidence by commit. Each keeps its first few messages: a sampled test has dozens.
func sides(finding artifacts.Finding, verdict artifacts.Verdict) []side {
	const mostMessages = 3
	if len(finding.Evidence) == 0 {
		return nil
	}
	all := []side{{Title: "The cut", Commit: verdict.Commit}}
	if verdict.Base != "" {
		all = append(all, side{Title: "The base", Commit: verdict.Base})
	}
	messages := map[string]int{}
	for _, seen := range finding.Evidence {
		index := slices.IndexFunc(all, func(s side) bool { return s.Commit == seen.Commit })
		if index < 0 {
			index, all = len(all), append(all, side{Title: "Another commit", Commit: seen.Commit})
		}
		o := observation{Status: seen.Status.String(), Where: line(join(", ", join(" on ", string(seen.Purpose), seen.Host), seen.Attempt))}
		if seen.Message != "" && messages[seen.Commit] < mostMessages {
			messages[seen.Commit]++
			o.Message = artifacts.Message(seen.Message)
		}
		all[index].Observations = append(all[index].Observations, o)
	}
	for i := range all {
		all[i].Commit = line(artifacts.ShortHash(all[i].Commit))
	}
	return all
}

func warnings(run Run) []string {
	events := slices.DeleteFunc(slices.Clone(run.Events), func(e artifacts.Event) bool { return !e.Warning })
	return capped(events, mostNotes, func(e artifacts.Event) string {
		return e.At.UTC().Format(time.TimeOnly) + " " + artifacts.Message(e.Text)
	})
}

func slowest(run Run, names namer) []slowFile {
	files := run.swept()
	slices.SortStableFunc(files, func(a, b sweptFile) int { return cmp.Compare(b.Seconds, a.Seconds) })
	var rows []slowFile
	for _, file := range files[:min(len(files), mostFiles)] {
		row := slowFile{Name: names.name(artifacts.Finding{Suite: file.Suite, File: file.Path}), Host: line(file.Host), Time: seconds(file.Seconds)}
		if file.PeakBytes > 0 {
			row.Memory = humanize.IBytes(uint64(file.PeakBytes))
		}
		rows = append(rows, row)
	}
	return rows
}
