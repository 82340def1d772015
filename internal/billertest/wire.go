package billertest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Wire stands between biller and PostgreSQL, where it sees each commit and can break the connection or stall it.
type Wire struct {
	socket string // the server's
	hook   atomic.Pointer[func(Commit) (cut bool)]
	lag    atomic.Int64
	trap   atomic.Pointer[trap]

	mu      sync.Mutex
	flowing chan struct{} // closed unless the wire is stalled
	ended   <-chan struct{}
}

// Commit is a COMMIT on its way to the server or, once Done, the reply on its way back.
type Commit struct {
	SQL  string // the statements of its transaction
	Done bool
}

// trap catches the next message that has its text.
type trap struct {
	text   []byte
	sprung atomic.Bool
}

// Wire leads the world's processes to the ledger through a new wire. World.DB stays connected directly.
func (w *World) Wire() *Wire {
	w.T.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.T.Cleanup(func() { _ = listener.Close() })
	wire := &Wire{
		socket:  fmt.Sprintf("%s/.s.PGSQL.%d", w.Server.SocketDir(), w.Server.Port()),
		flowing: make(chan struct{}), ended: w.T.Context().Done(),
	}
	wire.Flow()
	w.Env["DATABASE_URL"] = fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", listener.Addr(), w.Database)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go wire.serve(client)
		}
	}()
	return wire
}

// OnCommit shows hook each commit twice, before and after the server has made it; nil ends that. The
// hook may block, and may cut the connection. Renewals of a lease are left out, since their number
// depends on the speed of the machine.
func (wire *Wire) OnCommit(hook func(Commit) (cut bool)) { wire.hook.Store(&hook) }

// Lag delays each of the server's replies.
func (wire *Wire) Lag(by time.Duration) { wire.lag.Store(int64(by)) }

// Swallow keeps from the server the next message that has text, and all that follows it on its connection.
// swallowed reports whether that message has come.
func (wire *Wire) Swallow(text string) (swallowed func() bool) {
	t := &trap{text: []byte(text)}
	wire.trap.Store(t)
	return t.sprung.Load
}

func (t *trap) catches(message []byte) bool {
	return t != nil && bytes.Contains(message, t.text) && t.sprung.CompareAndSwap(false, true)
}

// Stall holds back every byte, also of new connections, until Flow.
func (wire *Wire) Stall() {
	wire.mu.Lock()
	defer wire.mu.Unlock()
	wire.flowing = make(chan struct{})
}

// Flow ends a stall.
func (wire *Wire) Flow() {
	wire.mu.Lock()
	defer wire.mu.Unlock()
	close(wire.flowing)
}

// passes waits out a stall, and reports whether the message may go on. commit is nil for any other message.
func (wire *Wire) passes(commit *Commit) bool {
	hook := wire.hook.Load()
	hooked := hook != nil && *hook != nil
	if commit != nil && hooked {
		cut := (*hook)(*commit)
		if cut {
			return false
		}
	}
	wire.mu.Lock()
	flowing := wire.flowing
	wire.mu.Unlock()
	select {
	case <-flowing:
		return true
	case <-wire.ended:
		return false
	}
}

func (wire *Wire) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("unix", wire.socket)
	if err != nil {
		return
	}
	defer server.Close()

	var awaited atomic.Pointer[Commit]
	go func() {
		defer client.Close()
		defer server.Close()
		buffer := make([]byte, 64<<10)
		for {
			n, err := server.Read(buffer)
			if err != nil {
				return
			}
			commit := awaited.Swap(nil)
			if !wire.passes(commit) {
				return
			}
			time.Sleep(time.Duration(wire.lag.Load()))
			_, _ = client.Write(buffer[:n]) // if the client has gone, forward finds that out and returns
		}
	}()
	wire.forward(bufio.NewReader(client), server, &awaited)
}

// forward passes on the client's messages, and leaves each commit in awaited until the server replies.
func (wire *Wire) forward(client io.Reader, server io.Writer, awaited *atomic.Pointer[Commit]) {
	var statements string
	// Only the first message, which starts the session, has no byte for its type.
	for typeBytes := 0; ; typeBytes = 1 {
		message, err := readMessage(client, typeBytes)
		if err != nil {
			return
		}
		if wire.trap.Load().catches(message) {
			_, _ = io.Copy(io.Discard, client) // until the client gives up
			return
		}
		var commit *Commit
		kind := message[0] // 'Q' is a simple query, and 'P' a statement to prepare
		body := message[typeBytes+4:]
		begins := kind == 'Q' && bytes.HasPrefix(body, []byte("BEGIN"))
		commits := kind == 'Q' && bytes.HasPrefix(body, []byte("COMMIT"))
		switch {
		case begins:
			statements = ""
		case commits && !strings.Contains(statements, "UPDATE leases"):
			commit = &Commit{SQL: statements}
		case kind == 'Q' || kind == 'P':
			statements += string(body)
		}
		if !wire.passes(commit) {
			return
		}
		if commit != nil {
			awaited.Store(&Commit{SQL: statements, Done: true})
		}
		if _, err := server.Write(message); err != nil {
			return
		}
	}
}

func readMessage(r io.Reader, typeBytes int) ([]byte, error) {
	head := make([]byte, typeBytes+4)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(head[typeBytes:])-4)
	_, err := io.ReadFull(r, body)
	return append(head, body...), err
}
