// Command biller charges each due period of each subscription once, through Stripe.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"biller/job"
	"biller/ledger"
)

// exitCodes tell a script or Kubernetes what to do next.
var exitCodes = map[ledger.Outcome]int{ledger.Done: 0, ledger.Unfinished: 1, ledger.Refused: 2, ledger.NeedsPerson: 3}

func main() {
	tuneCollector()
	ctx := untilSignal()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	err := job.Safely(func() error { return a.execute(ctx, os.Args[1:]) })
	if err != nil {
		a.complain(err)
	}
	os.Exit(exitCodes[job.OutcomeOf(err)])
}

// tuneCollector trades a little memory for speed. The live heap is a few batches, whatever the size of
// the book, and by default so small a heap is collected all the time.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(100 << 20)
	}
}

// exitWithin is inside the 30 s that Kubernetes allows a pod to stop in.
const exitWithin = 24 * time.Second

// untilSignal ends at SIGTERM or Ctrl-C. A second signal, or a socket that is still stalled after
// exitWithin, ends the process: that is as safe as any crash.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		cancel(errors.New("stopped by a signal (" + (<-signals).String() + "); running again is safe"))
		select {
		case <-signals:
		case <-time.After(exitWithin):
		}
		fmt.Fprintln(os.Stderr, "biller: stopped without waiting any longer; running again is safe")
		os.Exit(exitCodes[ledger.Unfinished])
	}()
	return ctx
}
