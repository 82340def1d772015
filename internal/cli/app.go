// Package cli is biller's command line: its commands, flags and output.
package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/job"
	"biller/ledger"
)

// ExitCodes tell a script or Kubernetes what to do next.
var ExitCodes = map[ledger.Outcome]int{ledger.Done: 0, ledger.Unfinished: 1, ledger.Refused: 2, ledger.NeedsPerson: 3}

// Run carries out a command line on the process's own streams. It has already reported the error that it
// returns, which is for choosing the exit code.
func Run(ctx context.Context, version string, args []string) error {
	a := &app{version: version, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	a.logs = newSpool(a.stderr)
	defer a.flushLogs()
	err := job.Safely(func() error { return a.execute(ctx, args) })
	if err != nil {
		a.complain(err)
	}
	return err
}

// app is one invocation: its streams, its settings, and what it has opened.
type app struct {
	version        string // empty unless the linker set it
	stdin          io.Reader
	stdout, stderr io.Writer
	settings

	logs     *spool // stderr, for the log, the progress bar and the error that ends the process
	log      *slog.Logger
	progress *progress
	started  bool // the command line was understood
	isDryRun bool // --dry-run was given
	opened   []io.Closer
	result   any // the last result printed, for the termination message
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.demoCommand(),
		a.migrateCommand(),
		a.importCommand(),
		a.applyCommand(),
		a.runCommand(),
		a.haltCommand(),
		a.resumeCommand(),
		a.reconcileCommand(),
		a.reportCommand(),
		a.subscriptionCommand(),
		a.customerCommand(),
		a.priceCommand(),
		a.usageCommand(),
		a.invoiceCommand(),
		a.chargeCommand(),
		a.eventsCommand(),
		a.serveCommand(),
		a.tokenCommand(),
		a.deliverCommand(),
		a.statusCommand(),
		a.doctorCommand(),
		a.versionCommand(),
	}
}

func (a *app) execute(ctx context.Context, args []string) error {
	err := job.Safely(func() error { return a.dispatch(ctx, args) })
	a.leaveTerminationMessage(err)
	return err
}

func (a *app) dispatch(ctx context.Context, args []string) error {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "biller",
		Short: "Bill what is owed, and collect it once, through Stripe",
		Long: "biller bills subscriptions and one-off charges, collects each invoice once through Stripe, " +
			`and keeps books that prove it.

Every setting is a flag and an environment variable: --daily-cap is BILLER_DAILY_CAP. Keys and other secrets
have no flag: Stripe's is read from STRIPE_API_KEY or STRIPE_API_KEY_FILE.

Exit codes: 0 done; 1 unfinished, and safe to run again; 2 wrong usage, settings or input; 3 a person is needed.`,
		Example: `  biller demo
  biller migrate && biller import subscriptions.csv
  biller run --dry-run`,
		Version:           thisBuild(a.version).Version,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.prepare(cmd) },
	}
	a.register(root.PersistentFlags())
	root.AddCommand(a.commands()...)
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	defer a.close()

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err != nil && !a.started:
		return billing.Refuse("%w (see `%s --help`)", err, cmd.CommandPath())
	case err != nil && ctx.Err() != nil && job.OutcomeOf(err) == ledger.Unfinished:
		return context.Cause(ctx)
	}
	return err
}

func (a *app) prepare(cmd *cobra.Command) error {
	if err := readEnvironment(cmd.Flags()); err != nil {
		return err
	}
	// Cobra would check these only after this hook, when a mistake no longer counts as one of usage.
	if err := cmd.ValidateRequiredFlags(); err != nil {
		return err
	}
	if err := cmd.ValidateFlagGroups(); err != nil {
		return err
	}
	if err := a.resolve(); err != nil {
		return err
	}
	// PostgreSQL refuses bytes that are not UTF-8, and a note's encoding must not keep billing from being halted.
	a.author = strings.ToValidUTF8(a.author, "\uFFFD")
	a.reason = strings.ToValidUTF8(a.reason, "\uFFFD")
	a.log = newLogger(a.logs, a.logLevel)
	a.progress = newProgress(a.logs, a.log)
	a.isDryRun, _ = cmd.Flags().GetBool("dry-run") // not every command has it
	a.started = true
	return nil
}

func (a *app) close() {
	if a.progress != nil {
		a.progress.clear()
	}
	for _, c := range a.opened {
		_ = c.Close()
	}
}

// flushLogs gives the reader of the log a moment to catch up, and tells it what it has missed.
func (a *app) flushLogs() {
	_ = a.logs.flush()
	if dropped := a.logs.takeDropped(); dropped > 0 && a.started {
		a.log.Warn("log lines were dropped, since nothing read them", "lines", dropped)
		_ = a.logs.flush()
	}
}

// complain reports the error that ends the process.
func (a *app) complain(err error) {
	if a.started && !isTerminal(a.stderr) && job.OutcomeOf(err) != ledger.Refused {
		a.log.Error(err.Error(), "outcome", job.OutcomeOf(err))
		return
	}
	fmt.Fprintln(a.logs, "biller:", printableLines(err.Error()))
}
