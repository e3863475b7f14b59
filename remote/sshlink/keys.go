package sshlink

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

const passphraseTries = 3

// keyFile is an IdentityFile. It is shared by all logins, so that its passphrase is asked once.
type keyFile struct {
	path string
	// public is nil for a locked PEM key with no .pub file beside it.
	public ssh.PublicKey
	// private tells a key that we can sign with from one that only names a key of the agent.
	private, locked bool
	// foreign is a key that only the system's ssh can use, such as a FIDO or an encrypted PKCS#8 one.
	foreign bool

	mu      sync.Mutex
	content []byte
	signer  ssh.Signer
	refusal error
}

func readKeyFile(path string) (*keyFile, error) {
	file := &keyFile{path: path, public: readPublicKey(path + ".pub")}
	var err error
	if file.content, err = os.ReadFile(path); err != nil {
		if file.public != nil {
			return file, nil
		}
		return nil, err
	}
	if public := readPublicKey(path); public != nil {
		file.public = public
		return file, nil
	}
	file.signer, err = ssh.ParsePrivateKey(file.content)
	missing, locked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		file.public = file.signer.PublicKey()
	case locked && missing.PublicKey != nil:
		file.public = missing.PublicKey
	}
	file.foreign = err != nil && (!locked || file.public != nil && strings.HasPrefix(file.public.Type(), "sk-"))
	file.private, file.locked = !file.foreign, locked
	return file, nil
}

func readPublicKey(path string) ssh.PublicKey {
	text, _ := os.ReadFile(path) // Most keys have no certificate, and some no public half.
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return key
}

// unlock returns the key's signer, and asks for its passphrase if nobody has yet.
func (f *keyFile) unlock(by *login) (ssh.Signer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.signer != nil || f.refusal != nil {
		return f.signer, f.refusal
	}
	if !by.link.mayAsk() {
		return nil, fmt.Errorf("%s needs its passphrase, %w", f.path, errNobodyToAsk)
	}
	network := by.link.network
	for range passphraseTries {
		// The question outlives the one connection that raised it: others wait for the answer.
		passphrase, err := network.terminal.ask(network.ctx, "Enter passphrase for key '"+f.path+"': ", false)
		if err != nil || passphrase == "" {
			break
		}
		if f.signer, err = ssh.ParsePrivateKeyWithPassphrase(f.content, []byte(passphrase)); err == nil {
			return f.signer, nil
		}
	}
	f.refusal = fmt.Errorf("%s was not unlocked by its passphrase", f.path)
	return nil, f.refusal
}

// identity is one key or certificate to offer. It is an ssh.AlgorithmSigner that fetches its
// private half only once the server has agreed to the public one.
type identity struct {
	name    string
	public  ssh.PublicKey
	signer  func() (ssh.Signer, error)
	login   *login
	rank    int
	inAgent bool
}

// Ranks keep the likely keys within a server's MaxAuthTries.
const (
	rankConfigured = iota
	rankAgent
	rankLastResort
)

func (i identity) PublicKey() ssh.PublicKey { return i.public }

func (i identity) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return i.SignWithAlgorithm(rand, data, "")
}

func (i identity) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	// An agent may wait for a touch or a click.
	defer i.login.link.attend()()
	signer, err := i.signer()
	if err == nil {
		signature, err = signer.(ssh.AlgorithmSigner).SignWithAlgorithm(rand, data, algorithm)
	}
	if err != nil {
		i.login.note(err.Error())
		// An agent signs with a key that is bound to destinations only for ssh, which proves where it is.
		i.login.foreign = i.login.foreign || i.inAgent
	}
	return signature, err
}

// identities lists what to offer, in order and each once, and notes what only the system's ssh could.
func (g *login) identities() []identity {
	to := g.link.hop
	held := g.agentKeys()
	var offers []identity
	var certificates []ssh.PublicKey
	pathOf := func(name string) string {
		path, err := g.link.network.keyPath(to.settings, name)
		if err != nil {
			g.note(err.Error())
		}
		return cmp.Or(path, name)
	}
	for _, name := range to.values["certificatefile"] {
		certificates = append(certificates, readPublicKey(pathOf(name)))
	}
	for _, name := range to.values["identityfile"] {
		path := pathOf(name)
		isDefault := strings.HasPrefix(name, "~/.ssh/id_")
		file, err := g.link.network.keyFiles.get(path, func() (*keyFile, error) { return readKeyFile(path) })
		if err != nil {
			if name != "none" && (!isDefault || !errors.Is(err, fs.ErrNotExist)) {
				g.note(err.Error())
			}
			continue
		}
		certificates = append(certificates, readPublicKey(strings.TrimSuffix(path, ".pub")+"-cert.pub"))
		offer := identity{name: path, public: file.public, login: g, signer: func() (ssh.Signer, error) { return file.unlock(g) }}
		inAgent := false
		for _, key := range held {
			// The agent's copy needs no passphrase, and may come with a certificate.
			if file.public != nil && sameKey(plainKey(key.public), plainKey(file.public)) {
				key.name, key.rank, inAgent = path, rankConfigured, true
				offers = append(offers, key)
			}
		}
		if isDefault || file.locked && !g.link.mayAsk() {
			offer.rank = rankLastResort
		}
		if file.private {
			offers = append(offers, offer)
		}
		g.foreign = g.foreign || file.foreign && !inAgent
	}
	own := len(offers)
	offers = append(offers, held...)
	var certified []identity
	for _, certificate := range certificates {
		if i := slices.IndexFunc(offers, func(o identity) bool { return certificate != nil && sameKey(o.public, plainKey(certificate)) }); i >= 0 {
			offer := offers[i]
			offer.name, offer.public, offer.rank = offer.name+" (certificate)", certificate, rankConfigured
			certified = append(certified, offer)
		}
	}
	if to.on("identitiesonly") {
		offers = offers[:own]
	}
	var unique []identity
	for _, offer := range ranked(append(certified, offers...), func(i identity) int { return i.rank }) {
		if !slices.ContainsFunc(unique, func(seen identity) bool { return sameKey(seen.public, offer.public) }) {
			unique = append(unique, offer)
		}
	}
	return unique
}
