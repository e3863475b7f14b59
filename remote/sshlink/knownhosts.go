package sshlink

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rsa"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"shardgate/artifacts"
	"shardgate/shell"
)

const (
	markerAuthority = "@cert-authority"
	markerRevoked   = "@revoked"
)

// entry is a line of known_hosts that applies to a server.
type entry struct {
	marker string
	key    ssh.PublicKey
	file   string
	line   int
}

// trust judges a server's key as ssh does. The library's own checker refuses several files that ssh accepts.
type trust struct {
	hop *hop
	// host is what a certificate must name, and name what known_hosts calls the server.
	host, name string
	// portless are the entries for the host without its port. They can accept a key, and never contradict one.
	entries, portless []entry
	addTo             string
	addMu             *sync.Mutex

	accepted ssh.PublicKey
	detail   string
	// changed is a key that contradicts known_hosts, which StrictHostKeyChecking=no lets pass.
	changed bool
}

func (n *Network) readKnownHosts(to *hop) *trust {
	t := &trust{hop: to, host: strings.ToLower(cmp.Or(to.get("hostkeyalias"), to.hostName())), addMu: &n.knownHostsMu}
	t.name = t.host
	if to.get("hostkeyalias") == "" && to.port() != "22" {
		t.name = "[" + t.host + "]:" + to.port()
	}
	files := to.files("userknownhostsfile")
	if len(files) > 0 {
		t.addTo = files[0]
	}
	for _, file := range append(files, to.files("globalknownhostsfile")...) {
		text, _ := os.ReadFile(file) // As for ssh, a file that cannot be read knows no host.
		t.entries = append(t.entries, entriesFor(t.name, file, string(text))...)
		if t.name != t.host {
			t.portless = append(t.portless, entriesFor(t.host, file, string(text))...)
		}
	}
	return t
}

// entriesFor picks the lines about a name, and skips any that it cannot read.
func entriesFor(name, file, text string) (entries []entry) {
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		found := entry{file: file, line: i + 1}
		fields := strings.Fields(line)
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			found.marker, fields = fields[0], fields[1:]
		}
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") || !namesHost(fields[0], name) {
			continue
		}
		var err error
		if found.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(fields[1] + " " + fields[2])); err == nil {
			entries = append(entries, found)
		}
	}
	return entries
}

var literalBrackets = strings.NewReplacer("[", `\[`, "]", `\]`, `\`, `\\`)

// namesHost matches a hashed name, or a list of patterns with * ? and !.
func namesHost(patterns, name string) (named bool) {
	if hashed, ok := strings.CutPrefix(patterns, "|1|"); ok {
		encodedSalt, hash, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && hash == base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	for pattern := range strings.SplitSeq(strings.ToLower(patterns), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches, _ := path.Match(literalBrackets.Replace(pattern), name); matches {
			if negated {
				return false
			}
			named = true
		}
	}
	return named
}

// algorithms asks first for the kinds of key that can be verified: a server has several.
func (t *trust) algorithms() []string {
	entries := t.entries
	if len(entries) == 0 {
		entries = t.portless
	}
	hasAuthority := slices.ContainsFunc(entries, func(e entry) bool { return e.marker == markerAuthority })
	return ranked(t.hop.list("hostkeyalgorithms"), func(algorithm string) (rank int) {
		keyType, isCertificate := strings.CutSuffix(algorithm, "-cert-v01@openssh.com")
		if strings.HasPrefix(keyType, "rsa-sha2-") {
			keyType = ssh.KeyAlgoRSA
		}
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.marker == "" && e.key.Type() == keyType }) {
			rank++
		}
		if isCertificate != hasAuthority {
			rank += 2
		}
		return rank
	})
}

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}

// plainKey is the key itself, out of any certificate. An agent's keys come unparsed.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	parsed, _ := ssh.ParsePublicKey(key.Marshal())
	if certificate, ok := parsed.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func (t *trust) find(marker string, key ssh.PublicKey) (where string) {
	for _, e := range slices.Concat(t.entries, t.portless) {
		if e.marker == marker && sameKey(e.key, key) {
			return fmt.Sprintf("%s:%d", e.file, e.line)
		}
	}
	return ""
}

// check is the ssh.HostKeyCallback, which is called again at each renewal of the session's keys.
func (t *trust) check(_ string, _ net.Addr, key ssh.PublicKey) error {
	if sameKey(t.accepted, key) {
		return nil
	}
	shown := plainKey(key).Type() + " " + ssh.FingerprintSHA256(plainKey(key))
	why, err := t.judge(key, shown)
	if err == nil {
		t.accepted, t.detail = key, shown+", "+why
	}
	return err
}

func (t *trust) judge(offered ssh.PublicKey, shown string) (why string, err error) {
	key := plainKey(offered)
	var authority ssh.PublicKey
	certificate, certified := offered.(*ssh.Certificate)
	if certified {
		authority = certificate.SignatureKey
	}
	if where := cmp.Or(t.find(markerRevoked, key), t.find(markerRevoked, authority)); where != "" {
		return "", newFault(artifacts.FaultHostKey, "ask the host's owner for its new key", "%s: its host key %s is revoked at %s", t.hop, shown, where)
	}
	if bits := rsaBits(key); bits > 0 && bits < t.hop.number("requiredrsasize") {
		return "", newFault(artifacts.FaultHostKey, "give the host a longer key", "%s: its host key %s has %d bits, fewer than RequiredRSASize", t.hop, shown, bits)
	}
	vouched := t.find(markerAuthority, authority)
	if vouched != "" && t.valid(certificate) {
		return "signed by the authority at " + vouched, nil
	}
	if where := t.find("", key); where != "" && !t.contradicts(key) {
		return "known at " + where, nil
	}
	// Versions of ssh differ on certificates that name a pattern or no host, so the user's own decides.
	if vouched != "" {
		return "", errNeedsSystem
	}
	if t.hop.on("nohostauthenticationforlocalhost") && (t.hop.hostName() == "localhost" || net.ParseIP(t.hop.hostName()).IsLoopback()) {
		return "not checked on this machine", nil
	}

	strictness := t.hop.get("stricthostkeychecking")
	lax := !t.hop.on("stricthostkeychecking")
	switch {
	case t.contradicts(key) && lax:
		t.changed = true
		return "CHANGED, and let pass by StrictHostKeyChecking=no", nil
	case t.contradicts(key):
		old := t.entries[slices.IndexFunc(t.entries, isPlain)]
		return "", newFault(artifacts.FaultHostKey, "if its owner confirms the new key, run `"+shell.Quote("ssh-keygen", "-f", old.file, "-R", t.name)+"`, then `"+t.hop.command()+"`",
			"%s: its host key has changed: it shows %s, which is not the one at %s:%d", t.hop, shown, old.file, old.line)
	case lax || strictness == "accept-new":
		if err := t.add(key); err != nil {
			return "new, and could not be saved: " + err.Error(), nil
		}
		return "new, and added to " + t.addTo, nil
	}
	return "", newFault(artifacts.FaultHostKey, "run `"+t.hop.command()+"` once and compare the fingerprint, or add the key to "+cmp.Or(t.addTo, "known_hosts"),
		"%s: its host key %s is unknown", t.hop, shown)
}

func (t *trust) valid(certificate *ssh.Certificate) bool {
	return certificate.CertType == ssh.HostCert && slices.Contains(t.hop.list("casignaturealgorithms"), certificate.Signature.Format) &&
		new(ssh.CertChecker).CheckCert(t.host, certificate) == nil
}

// rsaBits is 0 for a key of another kind.
func rsaBits(key ssh.PublicKey) int {
	if key.Type() != ssh.KeyAlgoRSA {
		return 0
	}
	return key.(ssh.CryptoPublicKey).CryptoPublicKey().(*rsa.PublicKey).N.BitLen()
}

func isPlain(e entry) bool { return e.marker == "" }

// contradicts reports that the server has keys on record, and that this is none of them.
func (t *trust) contradicts(key ssh.PublicKey) bool {
	return slices.ContainsFunc(t.entries, isPlain) &&
		!slices.ContainsFunc(t.entries, func(e entry) bool { return isPlain(e) && sameKey(e.key, key) })
}

func (t *trust) add(key ssh.PublicKey) error {
	t.addMu.Lock()
	defer t.addMu.Unlock()
	name := t.name
	if t.hop.on("hashknownhosts") {
		name = knownhosts.HashHostname(name)
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if old, _ := os.ReadFile(t.addTo); len(old) > 0 && !bytes.HasSuffix(old, []byte("\n")) {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(t.addTo), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(t.addTo, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}
