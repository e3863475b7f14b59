package outbox

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

func sample(t testing.TB) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, entry := range [][2]string{{"log", "hello"}, {"progress", ""}, {"out/report", strings.Repeat("r", 600)}, {"../elsewhere", "x"}} {
		if err := archive.WriteHeader(&tar.Header{Name: entry[0], Size: int64(len(entry[1]))}); err != nil {
			t.Fatal(err)
		}
		if _, err := archive.Write([]byte(entry[1])); err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.WriteHeader(&tar.Header{Name: "out/link", Typeflag: tar.TypeSymlink, Linkname: "/etc/passwd"}); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestReadKeepsOnlyItsOwnParts(t *testing.T) {
	box, err := Read(sample(t))
	if err != nil || string(box.Log) != "hello" || len(box.Reports) != 1 || len(box.Reports["report"]) != 600 {
		t.Errorf("got %+v, %v", box, err)
	}
}

func TestACutOffOutboxIsAnError(t *testing.T) {
	for _, size := range []int{0, 100, 1024, 2100} {
		if _, err := Read(sample(t)[:size]); err == nil {
			t.Errorf("%d bytes were accepted", size)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, packed []byte) {
		box, _ := Read(packed)
		size := len(box.Log)
		for _, report := range box.Reports {
			size += len(report)
		}
		if size > len(packed) {
			t.Errorf("%d bytes came of %d", size, len(packed))
		}
	})
}

func TestMask(t *testing.T) {
	const secret = `hunter2 <"&> hunter2`
	mask := NewMask(map[string]string{"A": secret, "KEY": "-----\nhunter2-line\n", "EMPTY": ""})
	for _, text := range []string{
		"a " + secret + " b", `hunter2 <\"&> hunter2`, `hunter2 \u003c\"\u0026\u003e hunter2`, "hunter2+%3C%22%26%3E+hunter2",
		"> hunter2-line", "log hunter2 <" + gap + "&> hunter2 log", "assert 'hunter2...> hunter2' == ''", "expected 'hunter2 …' to be",
	} {
		if got := mask.String(text); strings.Contains(got, "hunter2") || len(got) != len(text) {
			t.Errorf("%q became %q", text, got)
		}
	}
	if got := mask.String(base64.StdEncoding.EncodeToString([]byte(secret + "\n"))); !strings.HasPrefix(got, stars(26)) {
		t.Errorf("base64 became %q", got)
	}
	if got := mask.String(hex.EncodeToString([]byte(secret))); got != stars(2*len(secret)) {
		t.Errorf("hex became %q", got)
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		if got := mask.String(base64.StdEncoding.EncodeToString([]byte(user + secret))); !strings.Contains(got, stars(25)) {
			t.Errorf("a Basic credential for %q became %q", user, got)
		}
	}
	if got := mask.String("----- plain"); got != "----- plain" {
		t.Errorf("other text became %q", got)
	}
}

func TestTelltalesFindSecretsAndLittleElse(t *testing.T) {
	telltales := NewMask(map[string]string{"DB": "postgres://u:hunter2hunter2@db/x", "JSON": "{\n \"k\": \"hunter3\"\n}", "PIN": "1234"}).Telltales()
	for text, want := range map[string]bool{
		"at postgres://u:hunter2hunter2@db/x": true, "'postgres://u:hunter2...' == 1": true, `"k": "hunter3"`: true, "1234": true,
		"{ connecting to postgres://localhost }": false,
	} {
		// As grep reads them.
		lines := strings.Split(strings.Join(telltales, "\n"), "\n")
		if got := slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(text, line) }); got != want {
			t.Errorf("%q: %v", text, got)
		}
	}
}
