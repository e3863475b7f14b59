package ledger

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"shardgate/artifacts"
)

// resultsName is the member of an attempt's evidence that holds every test's result.
const resultsName = "shardgate-results.json"

// Receipt is an attempt's entry in the ledger.
type Receipt struct {
	// Sequence is the order in which attempts were kept.
	Sequence int64 `json:"sequence"`
	// Evidence is the SHA-256 of the attempt's zip file.
	Evidence string `json:"evidence_sha256"`
	// Attempt has only the failed tests, and none of their messages.
	Attempt artifacts.Attempt `json:"attempt"`
	// Damage says why the receipt cannot be read. Of Attempt, only the ID is known then.
	Damage error `json:"-"`
}

// seal wraps a receipt with the SHA-256 of its own bytes.
func seal(body []byte) []byte {
	return fmt.Appendf(nil, `{"sha256":"%s","receipt":%s}`+"\n", digest(body), body)
}

// unseal cuts the receipt out by position, which saves parsing it twice.
func unseal(stored []byte) (body []byte, whole bool) {
	_, body, _ = bytes.Cut(stored, []byte(`"receipt":`))
	body = bytes.TrimSuffix(body, []byte("}\n"))
	return body, bytes.Equal(seal(body), stored)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// fileName keeps a name from leaving its folder, or passing for a hidden file.
func fileName(id string) string { return strings.ReplaceAll(url.PathEscape(id), ".", "%2E") }

func (r *Run) receiptPath(attempt string) string {
	return r.path("receipts", fileName(attempt)+".json")
}

// EvidencePath is the zip file that holds an attempt's log, patch, reports and results.
func (r *Run) EvidencePath(attempt string) string {
	return r.path("evidence", fileName(attempt)+".zip")
}

// Keep stores an attempt's evidence, and then the receipt that cites it.
func (w *Writer) Keep(attempt artifacts.Attempt, evidence artifacts.Evidence) error {
	hash := sha256.New()
	err := write(w.EvidencePath(attempt.ID), unsynced, func(file io.Writer) error {
		return pack(io.MultiWriter(file, hash), attempt.Results, evidence)
	})
	if err != nil {
		return err
	}
	if attempt.Results = outline(attempt.Results); attempt.Partial != nil {
		// A part's failures are judged again when the run is continued, and so keep their messages.
		part := *attempt.Partial
		part.Tests = slices.DeleteFunc(slices.Clone(part.Tests), func(test artifacts.Test) bool { return test.Status != artifacts.Failed })
		attempt.Partial = &part
	}
	body, err := json.Marshal(Receipt{Sequence: w.sequence.Add(1), Evidence: fmt.Sprintf("%x", hash.Sum(nil)), Attempt: attempt})
	if err != nil {
		return err
	}
	return writeBytes(w.receiptPath(attempt.ID), seal(body))
}

// A compressor is about a megabyte, which would be most of the cost of keeping a small attempt.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed)
	return compressor
}}

func pack(to io.Writer, results []artifacts.FileResult, evidence artifacts.Evidence) error {
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	archive := zip.NewWriter(bufio.NewWriterSize(to, 64<<10))
	archive.RegisterCompressor(zip.Deflate, func(member io.Writer) (io.WriteCloser, error) {
		compressor.Reset(member)
		return compressor, nil
	})
	for _, name := range slices.Sorted(maps.Keys(evidence)) {
		// A report is named by a host, and must neither pass for the results nor unpack elsewhere.
		stored := name
		if name != artifacts.LogName && name != artifacts.PatchName {
			stored = "reports/" + url.PathEscape(name)
		}
		member, err := archive.Create(stored)
		if err != nil {
			return err
		}
		if _, err := member.Write(evidence[name]); err != nil {
			return err
		}
	}
	member, err := archive.Create(resultsName)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(member).Encode(results); err != nil {
		return err
	}
	return archive.Close()
}

// outline keeps enough of results to tell which files fail.
func outline(results []artifacts.FileResult) []artifacts.FileResult {
	results = slices.Clone(results)
	for i, result := range results {
		results[i].Tests, results[i].Message = nil, ""
		for _, test := range result.Tests {
			if test.Status == artifacts.Failed {
				test.Message = ""
				results[i].Tests = append(results[i].Tests, test)
			}
		}
	}
	return results
}

// Receipts returns every receipt in the order kept, the damaged ones first.
func (r *Run) Receipts() []Receipt { return r.receiptsWith(nil) }

// receiptsWith parses only the receipts that hold some text.
func (r *Run) receiptsWith(text []byte) []Receipt {
	var receipts []Receipt
	for _, name := range names(r.path("receipts")) {
		stored, _ := os.ReadFile(r.path("receipts", name))
		if !bytes.Contains(stored, text) {
			continue
		}
		var receipt Receipt
		id, _ := url.PathUnescape(strings.TrimSuffix(name, ".json"))
		if body, whole := unseal(stored); !whole || json.Unmarshal(body, &receipt) != nil || receipt.Attempt.ID != id {
			receipt = Receipt{Attempt: artifacts.Attempt{ID: id}, Damage: errors.New("its receipt is damaged")}
		}
		receipts = append(receipts, receipt)
	}
	slices.SortStableFunc(receipts, func(a, b Receipt) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return receipts
}

// Attempts returns the attempts in the order kept, as their receipts have them: each file's result
// lists only the tests that failed, without messages.
func (r *Run) Attempts() []artifacts.Attempt { return attemptsOf(r.Receipts()) }

func attemptsOf(receipts []Receipt) (attempts []artifacts.Attempt) {
	for _, receipt := range receipts {
		if receipt.Damage == nil {
			attempts = append(attempts, receipt.Attempt)
		}
	}
	return attempts
}

// Load returns a receipt's attempt with all its results, or says why it cannot be trusted.
func (r *Run) Load(receipt Receipt) (artifacts.Attempt, error) {
	attempt := receipt.Attempt
	if receipt.Damage != nil {
		return attempt, receipt.Damage
	}
	data, err := os.ReadFile(r.EvidencePath(attempt.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return attempt, errors.New("its evidence is missing")
	}
	if err != nil {
		return attempt, err
	}
	if digest(data) != receipt.Evidence {
		return attempt, errors.New("its evidence does not match the SHA-256 in its receipt")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return attempt, err
	}
	results, err := fs.ReadFile(archive, resultsName)
	if err != nil {
		return attempt, err
	}
	attempt.Results = nil
	err = json.Unmarshal(results, &attempt.Results)
	return attempt, err
}

// Evidence returns an attempt's artifacts.LogName or artifacts.PatchName, or nil if it left none.
func (r *Run) Evidence(attempt, name string) ([]byte, error) {
	archive, err := zip.OpenReader(r.EvidencePath(attempt))
	if err != nil {
		return nil, fmt.Errorf("read the evidence of attempt %s: %w", attempt, err)
	}
	defer archive.Close()
	data, err := fs.ReadFile(archive, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the %s of attempt %s: %w", name, attempt, err)
	}
	return data, nil
}

// AttemptsAt returns the attempts, in the order kept, that belong to the shard, or were given the
// file, or have the ID, that name says.
func (r *Run) AttemptsAt(name string) []artifacts.Attempt {
	quoted, _ := json.Marshal(name)
	return slices.DeleteFunc(attemptsOf(r.receiptsWith(quoted)), func(a artifacts.Attempt) bool {
		return name == "" || a.ID != name && a.Shard != name && !slices.Contains(a.Files, name)
	})
}
