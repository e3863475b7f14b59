package kube

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"shardgate/artifacts"
	"shardgate/shell"
)

// Up to these sizes, bytes are cheaper on the standing exec than in a kubectl of their own.
const (
	maxInlineInput = 32 << 10
	maxInlineFile  = 32 << 10
)

// transferTries allows for kubectl exec, which can lose the end of its output and still exit 0.
const transferTries = 3

// slowestTransfer, in bytes a second, gives a copy that has stalled its time limit.
const slowestTransfer = 100 << 10

// parcel is a file on the machine that has kubectl, on its way into or out of Pods.
type parcel struct {
	path string
	size int64
	sum  string
}

// parcels holds a *shelf for each SHA-256.
type parcels struct{ sync.Map }

type shelf struct {
	sync.Mutex
	filled bool
}

// shelve has fill write the file that has this content, unless the session has it already.
func (s *session) shelve(size int64, sum string, fill func(parcel) error) (parcel, error) {
	wanted := parcel{path: s.folder + "/" + sum, size: size, sum: sum}
	found, _ := s.parcels.LoadOrStore(sum, &shelf{})
	place := found.(*shelf)
	place.Lock()
	defer place.Unlock()
	if !place.filled {
		if err := fill(wanted); err != nil {
			return wanted, err
		}
		place.filled = true
	}
	return wanted, nil
}

// upload puts head and the rest in a new file in the Pod.
func (p *Pod) upload(ctx context.Context, head []byte, rest io.Reader) (path string, err error) {
	spool, err := os.CreateTemp("", "shardgate")
	if err != nil {
		return "", err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return "", err
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(spool, hash), io.MultiReader(bytes.NewReader(head), rest))
	if err != nil {
		return "", err
	}
	sent, err := p.session.shelve(size, hex.EncodeToString(hash.Sum(nil)), func(to parcel) error {
		err := p.session.machine.Exec(ctx, "cat >"+shell.Quote(to.path), io.NewSectionReader(spool, 0, size), io.Discard)
		return asKubectlFault("be handed a file", err)
	})
	if err != nil {
		return "", err
	}
	path = Volume + "/input." + rand.Text()
	return path, p.push(ctx, sent, path)
}

// push copies a parcel into the Pod. The file appears only if its hash is right.
func (p *Pod) push(ctx context.Context, from parcel, path string) error {
	receive := shell.Call(`head -c "$1" >"$3.part" && [[ $(sha256sum <"$3.part") == "$2"* ]] && mv "$3.part" "$3"`,
		fmt.Sprint(from.size), from.sum, path)
	return p.transfer(ctx, from.size, p.kubectlExec(receive)+" <"+shell.Quote(from.path))
}

// pull copies a file out of the Pod.
func (p *Pod) pull(ctx context.Context, path string, to parcel) error {
	file := shell.Quote(to.path)
	return p.transfer(ctx, to.size, fmt.Sprintf("%s >%s && (($(wc -c <%s) == %d))", p.kubectlExec("cat "+shell.Quote(path)), file, file, to.size))
}

func (p *Pod) transfer(ctx context.Context, size int64, script string) (err error) {
	ctx, release := context.WithTimeoutCause(ctx, silenceLimit+time.Duration(size/slowestTransfer)*time.Second,
		fault(artifacts.FaultLost, "", "a copy of %d bytes to or from Pod %s stalled", size, p.Name))
	defer release()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.relay.alive, func() { cancel(context.Cause(p.relay.alive)) })()
	for range transferTries {
		_, err = p.session.output(ctx, script, "")
		if _, failed := scriptFailure(err); !failed {
			return err
		}
	}
	return p.explain(err)
}

// measure returns the size and SHA-256 of a file in the Pod, and the file itself if it is small.
func (p *Pod) measure(ctx context.Context, path string) (size int64, sum string, content []byte, err error) {
	var out bytes.Buffer
	script := shell.Call(`set -e; size=$(wc -c <"$1"); sum=$(sha256sum <"$1"); echo "$size ${sum%% *}"; ((size > $2)) || cat "$1"`,
		path, fmt.Sprint(maxInlineFile))
	if err := p.Exec(ctx, script, nil, &out); err != nil {
		return 0, "", nil, err
	}
	var hash []byte
	if _, err := fmt.Fscanf(&out, "%d %x\n", &size, &hash); err != nil || len(hash) != sha256.Size {
		return 0, "", nil, p.damaged(path)
	}
	return size, hex.EncodeToString(hash), out.Bytes(), nil
}

func (p *Pod) damaged(path string) error {
	return fault(artifacts.FaultHost, "", "%s did not come out of Pod %s whole: its length or its hash is wrong", path, p.Name)
}

// Fetch implements remote.Machine. It fails unless length and SHA-256 are those in the Pod.
func (p *Pod) Fetch(ctx context.Context, path string, size int64, to io.Writer) error {
	found, sum, content, err := p.measure(ctx, path)
	if err != nil {
		return err
	}
	if found != size {
		return p.damaged(path)
	}
	hash := sha256.New()
	to = io.MultiWriter(to, hash)
	if size <= maxInlineFile {
		_, err = to.Write(content)
	} else {
		staged := parcel{path: p.session.folder + "/" + rand.Text(), size: size}
		defer p.session.run(p.session.alive, "rm -f "+shell.Quote(staged.path), "")
		if err = p.pull(ctx, path, staged); err == nil {
			err = p.session.machine.Fetch(ctx, staged.path, size, to)
		}
	}
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != sum {
		return p.damaged(path)
	}
	return err
}

// Parcel is a copy of a Pod's file on the machine that has kubectl. It outlives that Pod, and lasts
// as long as the connection.
type Parcel struct {
	parcel
	session *session
}

// Export copies a file out of the Pod for other Pods. It does not cross the link to the controller.
func (p *Pod) Export(ctx context.Context, path string) (*Parcel, error) {
	size, sum, _, err := p.measure(ctx, path)
	if err != nil {
		return nil, err
	}
	kept, err := p.session.shelve(size, sum, func(to parcel) error { return p.pull(ctx, path, to) })
	if err != nil {
		return nil, err
	}
	return &Parcel{kept, p.session}, nil
}

// Gone says that the connection has ended, and the copy with it.
func (p *Parcel) Gone() bool { return p.session.alive.Err() != nil }

// Import copies a parcel to a file in the Pod.
func (p *Pod) Import(ctx context.Context, from *Parcel, path string) error {
	if err := context.Cause(from.session.alive); err != nil {
		return err
	}
	return p.push(ctx, from.parcel, path)
}
