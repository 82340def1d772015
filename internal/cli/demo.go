package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"biller/internal/demo"
)

type demoOptions struct {
	demo.Options
	format format
}

func (a *app) demoCommand() *cobra.Command {
	var o demoOptions
	cmd := &cobra.Command{
		Use:   "demo [FILE]",
		Short: "See biller bill, crash and recover, with nothing to set up",
		Long: `Bill a sample book, or your own FILE, on a private PostgreSQL and a simulated Stripe. The first run is
killed in mid-charge, and the next comes after Stripe has forgotten its idempotency keys.

The demo never uses DATABASE_URL or a Stripe key, and leaves behind only its report and, of the sample, one invoice.`,
		Example: `  biller demo
  biller demo subscriptions.xlsx --date-order dmy`,
		Args: cobra.MaximumNArgs(1),
	}
	o.format.register(cmd)
	cmd.Flags().StringVar(&o.Report, "output", "biller-demo-report.html", "`FILE` to write the finance report to")
	_ = cmd.Flags().SetAnnotation("output", flagOnly, []string{"true"})
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.StringVar(&o.Prices, "prices", "", "`FILE` to apply first, with the prices that the subscriptions name")
	})
	var importing cobra.Command
	new(importOptions).registerFileFlags(&importing)
	cmd.Flags().AddFlagSet(importing.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("output") && unix.Access(".", unix.W_OK) != nil {
			o.Report = filepath.Join(os.TempDir(), o.Report)
		}
		o.File = strings.Join(args, "")
		o.ImportFlags = flagsAsArgs(importing.Flags())
		return a.demo(cmd.Context(), &o)
	}
	a.addDemoServe(cmd, &o.format)
	return cmd
}

// flagsAsArgs turns the flags that were set back into arguments.
func flagsAsArgs(flags *pflag.FlagSet) (args []string) {
	flags.VisitAll(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if f.Changed {
				args = append(args, "--"+f.Name+"="+value)
			}
		}
	})
	return args
}

func (a *app) demo(ctx context.Context, o *demoOptions) error {
	narration := a.stdout
	if o.format.String() == "json" {
		narration = a.stderr
	}
	o.Now = a.now()
	o.Stdin = a.stdin
	o.Narrate = func(line string) { fmt.Fprintln(narration, printable(line)) }
	result, err := demo.Run(ctx, o.Options)
	if err != nil {
		return err
	}
	err = a.print(&o.format, result, func(p *page) { printDemo(p, result) })
	if err != nil || result.Duplicates == 0 {
		return err
	}
	return errors.New("a period was charged twice, which is a fault in biller")
}

func printDemo(p *page, r demo.Result) {
	p.row()
	row := func(name string, n int, note string) {
		p.row("  "+name, fmt.Sprintf("%*d", len(strconv.Itoa(r.Due.Count)), n), note)
	}
	row("due", r.Due.Count, "")
	row("charged", r.Charged.Count, "")
	if r.Pending.Count > 0 {
		row("pending", r.Pending.Count, "bank debits under way")
	}
	row("declined", r.Declined.Count, "in dunning")
	if r.NotSent > 0 {
		row("not sent", r.NotSent, "behind a declined period, or rejected by Stripe")
	}
	row("duplicates", r.Duplicates, "as counted by the simulator")
}
