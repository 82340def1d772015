package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/ledger"
)

type haltResult struct {
	Halted bool        `json:"halted"`
	Halt   ledger.Halt `json:"halt,omitzero"` // the one in force, or the one that was ended

	RevokedTokens []string `json:"revoked_tokens,omitempty"`
}

func (a *app) haltCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "halt",
		Short: "Stop all charging, in running pods too",
		Long: "Stop all charging until `biller resume`. Running pods send nothing new after two seconds, " +
			"and record what was in flight. Nothing is forgiven.",
		Example: `  biller halt --reason "restoring last night's backup"`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.halt(cmd.Context(), &f) },
	}
	f.register(cmd)
	return cmd
}

func (a *app) halt(ctx context.Context, f *format) error {
	l, err := a.openLedger(ctx, shortStatements)
	if err != nil {
		return err
	}
	h, err := l.Halt(ctx, ledger.ByOperator, cmp.Or(a.reason, "no reason was given"))
	if err != nil {
		return err
	}
	return a.print(f, haltResult{Halted: true, Halt: h}, func(p *page) {
		p.linef("Billing is halted since %s by %s: %s.", h.At.Format(time.RFC3339), h.By, h.Reason)
		p.linef("`biller resume` starts it again.")
	})
}

func (a *app) resumeCommand() *cobra.Command {
	var f format
	var restored bool
	var keptTokens []string
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Let charging go on after a halt",
		Long: "End a halt, whether an operator or a guard began it. " +
			"The next run charges what has fallen due meanwhile: `biller run --dry-run` shows it. " +
			"A ledger that has moved or lost rows is reconciled first, unless it has been, which needs the key. " +
			"It may have lost the revocation of an API token, so all are revoked but those that --keep-token names.",
		Example: `  biller resume --reason "cancellations since the backup are entered again"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.resume(cmd.Context(), &f, restored, keptTokens)
		},
	}
	dataFlags(cmd, func(flags *pflag.FlagSet) {
		flags.BoolVar(&restored, "restored", false,
			"the database was restored: also begin a new series of numbers, and revoke the API's tokens")
		flags.StringArrayVar(&keptTokens, "keep-token", nil,
			"after a restore or a move, keep the token with this `NAME`; may be repeated")
	})
	f.register(cmd)
	return cmd
}

func (a *app) resume(ctx context.Context, f *format, restored bool, keptTokens []string) error {
	j, err := a.openJob(ctx, use{})
	if err != nil {
		return err
	}
	ended, err := j.Resume(ctx, restored, keptTokens)
	if err != nil {
		return err
	}
	return a.print(f, haltResult{Halt: ended.Halt, RevokedTokens: ended.RevokedTokens}, func(p *page) {
		if len(ended.RevokedTokens) > 0 {
			p.linef("These API tokens are revoked: %s. `biller token create` makes new ones.",
				strings.Join(ended.RevokedTokens, ", "))
		}
		if ended.Halted() {
			p.linef("Billing goes on at the next run.")
		} else {
			p.linef("Billing was not halted.")
		}
	})
}
