package simulation

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"biller/job"
	"biller/ledger"
	"biller/stripeclient"
)

// point is a place in a run: after so many messages to or from Stripe, so many more to or from the database.
type point struct{ stripe, database int }

// process is one run or command that can be frozen or killed. It reaches the database through a proxy of its
// own, and Stripe with a key of its own, and freezes by itself when it comes to its point.
type process struct {
	name     string
	job      job.Job
	listener net.Listener
	cancel   context.CancelFunc
	struck   chan struct{} // closed at the point
	thawed   chan struct{}
	done     chan struct{}

	mu          sync.Mutex
	left        point
	frozen      bool
	dead        bool
	connections []net.Conn
}

func (s *simulation) start(at point) *process {
	return s.launch(at, func(ctx context.Context, j *job.Job) { _ = s.run(ctx, j, job.Scope{}) })
}

func (s *simulation) launch(at point, work func(context.Context, *job.Job)) *process {
	s.pods++
	p := &process{
		name: fmt.Sprint("pod", s.pods), job: *s.job, left: at,
		struck: make(chan struct{}), thawed: make(chan struct{}), done: make(chan struct{}),
	}
	var err error
	p.listener, err = net.Listen("tcp", "127.0.0.1:0")
	s.Must(err)
	go p.serve(filepath.Join(s.Server.SocketDir(), fmt.Sprint(".s.PGSQL.", s.Server.Port())))

	options := s.job.Ledger.Options
	options.Author = p.name
	options.URL = fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", p.listener.Addr(), s.Database)
	p.job.Ledger, err = ledger.Connect(options)
	s.Must(err)
	p.job.Stripe.Key = stripeclient.Secret(s.network.admit(p.name, caller{process: p, era: len(s.lost)}))

	var ctx context.Context
	ctx, p.cancel = context.WithCancel(s.T.Context())
	go func() {
		defer close(p.done)
		work(ctx, &p.job)
		_, _ = p.job.Ledger.Close(), p.listener.Close()
	}()
	return p
}

func (p *process) serve(socket string) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if server := p.connect(client, socket); server != nil {
				go p.relay(client, server)
				p.relay(server, client)
			}
		}()
	}
}

func (p *process) connect(client net.Conn, socket string) net.Conn {
	if !p.alive() {
		return nil
	}
	server, err := net.Dial("unix", socket)
	if err != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections = append(p.connections, client, server)
	if p.frozen || p.dead {
		p.disconnect()
	}
	return server
}

func (p *process) relay(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		p.count(false)
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// count notes a message. At the point the database connections are cut, as the server's own timeout
// would cut them before long, and everything else waits.
func (p *process) count(stripe bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case stripe && p.left.stripe > 0:
		p.left.stripe--
	case !stripe && p.left.stripe == 0 && p.left.database > 0:
		p.left.database--
	default:
		return
	}
	if p.left == (point{}) {
		p.frozen = true
		p.disconnect()
		close(p.struck)
	}
}

func (p *process) disconnect() {
	for _, c := range p.connections {
		_ = c.Close()
	}
	p.connections = nil
}

// alive waits while the process is frozen.
func (p *process) alive() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.frozen {
		p.mu.Unlock()
		<-p.thawed
		p.mu.Lock()
	}
	return !p.dead
}

// reached waits for the point, and is false if the run ended first.
func (p *process) reached() bool {
	select {
	case <-p.struck:
		return true
	case <-p.done:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.left = point{}
		return p.frozen
	}
}

func (p *process) thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.frozen {
		p.frozen = false
		close(p.thawed)
	}
}

// kill lets nothing more of a frozen process reach the database. What it had sent to Stripe may still arrive.
func (p *process) kill() {
	p.mu.Lock()
	p.dead = true
	p.mu.Unlock()
	p.cancel()
	_ = p.job.Ledger.Close()
	p.thaw()
	<-p.done
}

// lapse saves the wait for the lease of a process that has frozen or died.
func (s *simulation) lapse(p *process) {
	time.Sleep(5 * time.Millisecond) // for a commit that was on its way
	s.Exec(`UPDATE leases SET expires_at = now() - interval '1 second'
		WHERE run_id IN (SELECT id FROM runs WHERE author = $1)`, p.name)
}
