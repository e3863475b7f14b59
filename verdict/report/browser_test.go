package report

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"shardgate/scripts/testenv"
)

// phone opens every fold of the page in a narrow frame, taps a bar, and writes down what it saw.
const phone = `<!doctype html><iframe src="/page" style="width:360px;height:640px" onload="
	const page = this.contentDocument, root = page.documentElement;
	page.querySelectorAll('details').forEach(fold => fold.open = true);
	const bar = page.querySelector('.row .failing');
	bar.click();
	document.body.textContent = [
		'overflow ' + (root.scrollWidth - root.clientWidth),
		'verdict on the first screen ' + (page.querySelector('h1').getBoundingClientRect().bottom < 200),
		'bar drawn ' + (bar.getBoundingClientRect().width > 0),
		'requests ' + this.contentWindow.performance.getEntriesByType('resource').length,
		page.getElementById('readout').textContent,
	].join('; ');
"></iframe>`

func TestPageWorksOnAPhone(t *testing.T) {
	chromium := testenv.Need(t, "chromium")
	run := redRun(5000, 12, 12)
	run.Verdict.Unmeasured = lostFiles(500)
	long := strings.Repeat("unbroken", 60)
	run.Verdict.Flaky, run.Verdict.Notes = runSaying(long).Verdict.Flaky, []string{long}
	run.Attempts[7].Host, run.Attempts[7].Results[0].Seconds = long, 99
	pages := map[string]string{"/": phone, "/page": render(t, HTML, run)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, pages[r.URL.Path])
	}))
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	seen, err := exec.CommandContext(ctx, chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--dump-dom", server.URL).Output()
	if err != nil {
		t.Fatal(err)
	}
	mustContain(t, string(seen), "overflow 0; verdict on the first screen true; bar drawn true; requests 0; h", "s1, 12 files", "something failed")
}
