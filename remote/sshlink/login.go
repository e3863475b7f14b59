package sshlink

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"shardgate/artifacts"
)

var errNobodyToAsk = errors.New("and there is no terminal to ask on (or BatchMode is set)")

// login is one connection's authentication. It hands the library one method at a time, so that a key
// that fails does not take the others with it.
type login struct {
	link  *link
	wire  *wire
	trust *trust
	agent net.Conn

	started bool
	keys    []identity
	// foreign is set if the system's ssh has keys that we have not.
	foreign bool
	// asks counts the tries of each method that asks the user, and answered those that did ask.
	asks, answered map[string]int
	// silenced is set when a question got no answer. The server is then left alone.
	silenced bool

	tried, notes []string
	// passed is the tries that the server accepted as one factor of several.
	passed []string
}

// next is the ssh.ClientAuthCallback.
func (g *login) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	to := g.link.hop
	if !g.started {
		g.started, g.asks, g.answered = true, map[string]int{}, map[string]int{}
		if to.on("pubkeyauthentication") {
			g.keys = g.identities()
			g.foreign = g.foreign || to.on("pkcs11provider")
		}
	}
	// The library reports a lost connection as one more failed method, and that is no refusal.
	if g.wire.broken.Load() {
		return nil, io.ErrUnexpectedEOF
	}
	if len(state.PartialSuccessMethods) > len(g.passed) && len(g.tried) > 0 {
		g.passed = append(g.passed, g.tried[len(g.tried)-1])
	}
	order := cmp.Or(to.get("preferredauthentications"), "publickey,gssapi-with-mic,hostbased,keyboard-interactive,password")
	for method := range strings.SplitSeq(order, ",") {
		if g.silenced || !slices.Contains(state.AllowedMethods, method) {
			continue
		}
		switch {
		case method == "publickey" && len(g.keys) > 0:
			return g.offerKey(), nil
		case method == "publickey" && g.foreign,
			method == "gssapi-with-mic" && to.on("gssapiauthentication") && hasKerberosTicket(g.link),
			method == "hostbased" && to.on("hostbasedauthentication"):
			return nil, errNeedsSystem
		case method == "keyboard-interactive" && to.on("kbdinteractiveauthentication") && g.mayTry(method):
			return ssh.KeyboardInteractive(g.challenge), nil
		case method == "password" && to.on("passwordauthentication") && g.mayTry(method):
			return ssh.PasswordCallback(func() (string, error) { return g.ask(method, "", "Password: ", false) }), nil
		}
	}
	g.note("the server takes " + strings.Join(state.AllowedMethods, ", "))
	return nil, g.refused()
}

func (g *login) offerKey() ssh.AuthMethod {
	key := g.keys[0]
	g.keys, g.tried = g.keys[1:], append(g.tried, key.name)
	return ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		if key.public == nil {
			defer g.link.attend()()
			signer, err := key.signer()
			if err != nil {
				g.note(err.Error())
				return nil, err
			}
			key.public = signer.PublicKey()
		}
		return []ssh.Signer{key}, nil
	})
}

// mayTry allows a method again only if the user's own answer was wrong. Like ssh, it types no secret
// to a server whose key has changed.
func (g *login) mayTry(method string) bool {
	if g.trust.changed || g.asks[method] > g.answered[method] || g.asks[method] >= g.link.hop.number("numberofpasswordprompts") {
		return false
	}
	g.asks[method]++
	g.tried = append(g.tried, method)
	g.link.patience.Store(beatsToApprove)
	return true
}

// challenge also comes with no questions, as when it says where to approve the login.
func (g *login) challenge(name, instruction string, questions []string, echos []bool) ([]string, error) {
	answers := make([]string, len(questions))
	preface := strings.TrimSpace(name + "\n" + instruction)
	if len(questions) == 0 && preface != "" {
		defer g.link.attend()()
		g.link.network.terminal.tell(g.link.ctx, fmt.Sprintf("(%s@%s) %s", g.link.hop.user(), g.link.hop.alias, preface))
	}
	for i, question := range questions {
		var err error
		if answers[i], err = g.ask("keyboard-interactive", preface, question, echos[i]); err != nil {
			return nil, err
		}
		preface = ""
	}
	return answers, nil
}

func (g *login) ask(method, preface, question string, echo bool) (answer string, err error) {
	defer g.link.attend()()
	err = errNobodyToAsk
	if g.link.mayAsk() {
		text := fmt.Sprintf("%s\n(%s@%s) %s", preface, g.link.hop.user(), g.link.hop.alias, question)
		answer, err = g.link.network.terminal.ask(g.link.ctx, strings.TrimPrefix(text, "\n"), echo)
	}
	if err != nil {
		g.silenced = true
		g.note(fmt.Sprintf("it asks %q, %v", strings.TrimSpace(question), err))
	}
	g.answered[method] = g.asks[method]
	return answer, err
}

// agentKeys lists what the agent holds. As for ssh, an agent that is gone holds nothing.
func (g *login) agentKeys() (keys []identity) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if named := g.link.hop.values["identityagent"]; len(named) > 0 && named[0] != "SSH_AUTH_SOCK" {
		socket = os.ExpandEnv(expandHome(g.link.hop.get("identityagent")))
	}
	if socket == "" {
		return nil
	}
	var signers []ssh.Signer
	var err error
	if g.agent, err = new(net.Dialer).DialContext(g.link.ctx, "unix", socket); err == nil {
		signers, err = agent.NewClient(g.agent).Signers()
	}
	if err != nil {
		g.note("the agent does not answer: " + err.Error())
	}
	for _, signer := range signers {
		keys = append(keys, identity{
			name: "the agent's " + ssh.FingerprintSHA256(plainKey(signer.PublicKey())), public: signer.PublicKey(),
			signer: func() (ssh.Signer, error) { return signer, nil }, login: g, rank: rankAgent, inAgent: true,
		})
	}
	return keys
}

func (g *login) note(text string) { g.notes = append(g.notes, text) }

func (g *login) close() {
	if g.agent != nil {
		_ = g.agent.Close()
	}
}

// detail says how a login succeeded.
func (g *login) detail() string {
	if len(g.tried) == 0 {
		return "with no credentials"
	}
	return "by " + strings.Join(append(g.passed, g.tried[len(g.tried)-1]), " and ")
}

func (g *login) refused() *artifacts.Fault {
	to := g.link.hop
	remedy := "check the user and the key with `" + to.command() + "`; a key with a passphrase belongs in the agent (ssh-add)"
	if g.silenced {
		remedy = "use a key, run from a terminal, or set ControlMaster and ControlPersist in the ssh config and log in first with `" + to.command() + "`"
	}
	return newFault(artifacts.FaultAuth, remedy, "%s refused the login: tried %s; %s",
		to, cmp.Or(strings.Join(g.tried, ", "), "nothing, for want of a key"), strings.Join(g.notes, "; "))
}
