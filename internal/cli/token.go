package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"biller/ledger"
)

type tokenOptions struct {
	scopes []ledger.Scope
	dryRun bool
	format format
}

func (o *tokenOptions) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would happen, and write nothing")
	o.format.register(cmd)
}

func (o *tokenOptions) use() use { return use{patience: shortStatements.patience, dryRun: o.dryRun} }

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Aliases: []string{"tokens"},
		Short:   "Create, list and revoke tokens for the API",
		Long:    "Create, list and revoke tokens for the API. A token's name is recorded as the author of what it does.",
		Example: `  biller token create shop --scope read,write,usage
  biller token revoke shop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.createTokenCommand(), a.listTokensCommand(), a.revokeTokenCommand())
	return cmd
}

func (a *app) createTokenCommand() *cobra.Command {
	var o tokenOptions
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a token, and print it",
		Long:    "Create a token, and print it and nothing else. It is kept as a hash, and never shown again.",
		Example: `  TOKEN=$(biller token create shop --scope read,write,usage)`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.createToken(cmd.Context(), &o, args[0]) },
	}
	dataFlags(cmd, func(f *pflag.FlagSet) {
		namesFlag(f, &o.scopes, ledger.Scopes, "scope", "`SCOPES` that it has, of read, write, usage and refund")
	})
	_ = cmd.MarkFlagRequired("scope")
	o.register(cmd)
	return cmd
}

// createToken does not use print, whose result also goes into the termination message.
func (a *app) createToken(ctx context.Context, o *tokenOptions, name string) error {
	l, err := a.openLedger(ctx, o.use())
	if err != nil {
		return err
	}
	secret, err := l.CreateToken(ctx, name, o.scopes, o.dryRun)
	switch {
	case err != nil:
		return err
	case o.format.String() == "json":
		return json.NewEncoder(a.stdout).Encode(struct {
			Name   string         `json:"name"`
			Scopes []ledger.Scope `json:"scopes"`
			Token  string         `json:"token,omitempty"`
			DryRun bool           `json:"dry_run,omitempty"`
		}{name, o.scopes, secret, o.dryRun})
	case o.dryRun:
		_, err = fmt.Fprintf(a.stderr, "A dry run: the token %s would be created.\n", name)
	default:
		_, err = fmt.Fprintln(a.stdout, secret)
	}
	return err
}

func (a *app) listTokensCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List tokens, with those that are revoked",
		Example: `  biller token list`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listTokens(cmd.Context(), &f) },
	}
	f.register(cmd)
	return cmd
}

func (a *app) listTokens(ctx context.Context, f *format) error {
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	tokens, err := l.Tokens(ctx)
	if err != nil {
		return err
	}
	return a.print(f, map[string][]ledger.Token{"tokens": tokens}, func(p *page) {
		p.row("TOKEN", "SCOPES", "CREATED", "REVOKED")
		for _, t := range tokens {
			revoked := "-"
			if t.RevokedAt != nil {
				revoked = minute(*t.RevokedAt) + " by " + t.RevokedBy
			}
			p.row(t.Name, strings.Join(t.Scopes, ","), minute(t.CreatedAt)+" by "+t.CreatedBy, revoked)
		}
	})
}

func (a *app) revokeTokenCommand() *cobra.Command {
	var o tokenOptions
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a token, on every server at once",
		Example: `  biller token revoke shop`,
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.revokeToken(cmd.Context(), &o, args[0]) },
	}
	o.register(cmd)
	return cmd
}

func (a *app) revokeToken(ctx context.Context, o *tokenOptions, name string) error {
	l, err := a.openLedger(ctx, o.use())
	if err != nil {
		return err
	}
	token, err := l.RevokeToken(ctx, name, o.dryRun)
	if err != nil {
		return err
	}
	result := struct {
		ledger.Token
		DryRun bool `json:"dry_run,omitempty"`
	}{token, o.dryRun}
	return a.print(&o.format, result, func(p *page) {
		if o.dryRun {
			p.linef(dryRunNotice)
		}
		p.linef("The token %s is revoked.", name)
	})
}
