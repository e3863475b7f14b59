package outbox

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// gap is what stands where we shortened a log or a message, perhaps in the middle of a secret.
const gap = "\n[…]\n"

// gaps adds the marks with which runners shorten the values in a failed assertion.
var gaps = []string{gap, "...", "…"}

// shortestPiece is the least of a secret that is worth hiding when it is not whole.
const shortestPiece = 6

// Mask hides secrets behind as many asterisks, so that offsets into a log stay true.
type Mask struct {
	forms []string
}

// NewMask hides each secret as it is, line by line, and in the encodings that reports and logs use.
func NewMask(secrets map[string]string) Mask {
	var forms []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret == "" {
			continue
		}
		pieces := []string{secret}
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestPiece {
				pieces = append(pieces, line)
			}
		}
		for _, piece := range pieces {
			asJSON, _ := json.Marshal(piece)
			quoted := strconv.Quote(piece)
			forms = append(forms, piece, string(asJSON[1:len(asJSON)-1]), quoted[1:len(quoted)-1], html.EscapeString(piece),
				url.QueryEscape(piece), url.PathEscape(piece))
		}
		if len(secret) >= shortestPiece {
			forms = append(forms, hex.EncodeToString([]byte(secret)))
			// Base64 depends on where in a group of three bytes the secret starts, as after "user:". Its
			// first and last characters also depend on what is around it.
			for offset := range 3 {
				encoded := base64.StdEncoding.EncodeToString(append(make([]byte, offset), secret...))
				forms = append(forms, encoded[(offset*4+2)/3:(offset+len(secret))*4/3])
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return Mask{forms: slices.Compact(forms)}
}

// String returns text without the secrets.
func (m Mask) String(text string) string {
	for _, form := range m.forms {
		text = strings.ReplaceAll(text, form, stars(len(form)))
	}
	for _, form := range m.forms {
		longest := sort.Search(len(form), func(n int) bool {
			return !strings.Contains(text, form[:n]) && !strings.Contains(text, form[len(form)-n:])
		})
		for n := longest - 1; n >= shortestPiece; n-- {
			for _, gap := range gaps {
				text = strings.ReplaceAll(text, form[:n]+gap, stars(n)+gap)
				text = strings.ReplaceAll(text, gap+form[len(form)-n:], gap+stars(n))
			}
		}
	}
	return text
}

// Telltales returns short lines of which a text holds at least one, if it holds a secret or much of either end.
func (m Mask) Telltales() []string {
	// Fewer would match by chance, as the scheme of a database's address does.
	const length = 16
	var ends []string
	for _, form := range m.forms {
		line := slices.MaxFunc(strings.Split(form, "\n"), func(a, b string) int { return len(a) - len(b) })
		n := min(len(line), length)
		ends = append(ends, line[:n], line[len(line)-n:])
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}

// Bytes is String for bytes.
func (m Mask) Bytes(data []byte) []byte {
	if len(m.forms) == 0 {
		return data
	}
	return []byte(m.String(string(data)))
}

func stars(n int) string { return strings.Repeat("*", n) }
