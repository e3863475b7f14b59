package cluster

import (
	"context"
	"errors"

	"shardgate/pool/worker"
	"shardgate/remote"
	"shardgate/remote/kube"
)

// masking is the route to a Pod. It has the Pod's secrets masked before anything runs there.
type masking struct {
	*kube.Job
	shared *worker.Shared
	known  bool
}

func (m *masking) Connect(ctx context.Context) (remote.Machine, error) {
	pod, err := m.Attach(ctx)
	if err != nil {
		return nil, err
	}
	if !m.known {
		secrets, err := pod.Secrets(ctx)
		if err != nil {
			return nil, errors.Join(err, pod.Close())
		}
		if m.known = true; len(secrets) > 0 {
			m.shared.Hide(secrets)
		}
	}
	return pod, nil
}
