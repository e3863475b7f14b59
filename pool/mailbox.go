package pool

import "sync"

// mailbox is a channel without a limit, so that a reader who is busy submitting cannot block the pool.
type mailbox struct {
	out        chan Report
	wake, quit chan struct{}
	courier    sync.WaitGroup

	mu    sync.Mutex
	queue []Report
}

func newMailbox() *mailbox {
	m := &mailbox{out: make(chan Report), wake: make(chan struct{}, 1), quit: make(chan struct{})}
	m.courier.Go(m.deliver)
	return m
}

func (m *mailbox) post(report Report) {
	m.mu.Lock()
	m.queue = append(m.queue, report)
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *mailbox) deliver() {
	for {
		var out chan Report
		var next Report
		m.mu.Lock()
		if len(m.queue) > 0 {
			out, next = m.out, m.queue[0]
		}
		m.mu.Unlock()
		select {
		case out <- next:
			m.mu.Lock()
			m.queue[0], m.queue = Report{}, m.queue[1:]
			m.mu.Unlock()
		case <-m.wake:
		case <-m.quit:
			return
		}
	}
}

// close returns what was not delivered.
func (m *mailbox) close() []Report {
	close(m.quit)
	m.courier.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.queue
}
