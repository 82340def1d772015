package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/report"
	"biller/ledger/books"
)

type reportOptions struct {
	window   windowFlags
	format   format
	table    string
	output   string
	accounts map[string]string
	basis    string
}

func (a *app) reportCommand() *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write the report that finance closes a month from",
		Long: "Write the report on a window, by default this month so far: " +
			`the verdict, where every period stands, the cash
and its bridge to Stripe, the exceptions, revenue earned and deferred, the lines and a journal.

It reads only the database, so run "biller reconcile" first. It exits 0 whatever the verdict.`,
		Example: `  biller report --month 2027-03
  biller report --quarter last --table tax
  biller report --month last --format xlsx --output /reports
  biller report --month last --table journal --accounts clearing=1210,revenue=4010 --output journal.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.resolveFormat(cmd.Flags().Changed("format")); err != nil {
				return err
			}
			return a.report(cmd.Context(), &o)
		},
	}
	o.window.register(cmd)
	o.format.register(cmd, "csv", "xlsx", "html")
	f := cmd.Flags()
	f.StringVarP(&o.output, "output", "o", "",
		"write to this `FILE`, whose ending sets the format, or to a file named after the window in this directory")
	f.StringVar(&o.table, "table", "",
		"the `TABLE` to write as CSV (default lines): "+strings.Join(report.TableNames(), ", "))
	f.StringToStringVar(&o.accounts, "accounts", nil, "the journal's account `CODES`, as clearing=1210,revenue=4010")
	f.Lookup("accounts").DefValue = "" // the help would otherwise say "(default [])"
	f.StringVar(&o.basis, "basis", string(report.CashBasis), "the journal's `BASIS`: cash or accrual")
	completeWith(cmd, "basis", []string{string(report.CashBasis), string(report.AccrualBasis)})
	completeWith(cmd, "table", report.TableNames())
	return cmd
}

// resolveFormat lets --output or --table imply a format, and refuses a --table that does not fit it.
func (o *reportOptions) resolveFormat(formatGiven bool) error {
	ending := strings.ToLower(strings.TrimPrefix(filepath.Ext(o.output), "."))
	if !formatGiven && slices.Contains(o.format.allowed, ending) {
		o.format.name = ending
	} else if !formatGiven && o.table != "" {
		o.format.name = "csv"
	}
	switch {
	case o.table == "":
	case !slices.Contains(report.TableNames(), o.table):
		return billing.Refuse("--table %q is not one of %s", o.table, strings.Join(report.TableNames(), ", "))
	case o.format.String() != "csv":
		return billing.Refuse("--table is for --format csv: the other formats hold every table")
	}
	return nil
}

// path is the file to write, or empty for standard output.
func (o *reportOptions) path(w calendar.Window) string {
	info, err := os.Stat(o.output)
	isDirectory := err == nil && info.IsDir() || strings.HasSuffix(o.output, "/")
	if !isDirectory {
		if o.output == "-" {
			return ""
		}
		return o.output
	}
	ending := strings.Replace(o.format.String(), "text", "txt", 1)
	return filepath.Join(o.output, joinNonEmpty("-", "biller", w.String(), o.table)+"."+ending)
}

func (a *app) report(ctx context.Context, o *reportOptions) error {
	window, err := o.window.resolve(a.now(), a.zone)
	if err != nil {
		return err
	}
	window = cmp.Or(window, calendar.MonthOf(calendar.DateOf(a.now(), a.zone), a.zone))
	accounts, err := report.DefaultAccounts().With(o.accounts)
	if err != nil {
		return billing.Refuse("--accounts: %w", err)
	}
	basis, err := report.ParseBasis(o.basis)
	if err != nil {
		return billing.Refuse("--basis: %w", err)
	}
	path := o.path(window)
	if path == "" && o.format.String() == "xlsx" && isTerminal(a.stdout) {
		return billing.Refuse("a workbook is not for a terminal: add --output report.xlsx")
	}
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	var head report.Head
	err = a.writeOutput(path, func(w io.Writer) error {
		return books.Of(l).ReadSnapshot(ctx, window, func(snapshot *books.Snapshot) error {
			r, err := o.newReport(snapshot, accounts, basis)
			if err != nil {
				return err
			}
			r.Basis = basis
			head = r.Head
			if path != "" || !isTerminal(a.stdout) {
				r.Progress = a.progress.report
			}
			return o.write(r, w)
		})
	})
	if err == nil {
		a.announce(head, path, o.format.String())
	}
	return err
}

// csvTable is the table that a CSV holds.
func (o *reportOptions) csvTable() string { return cmp.Or(o.table, "lines") }

func (o *reportOptions) newReport(s *books.Snapshot, codes report.Accounts, b report.Basis) (*report.Report, error) {
	if o.format.String() == "csv" {
		return report.NewForTable(s, codes, b, o.csvTable())
	}
	return report.New(s, codes)
}

func (o *reportOptions) write(r *report.Report, w io.Writer) error {
	switch o.format.String() {
	case "json":
		return r.WriteJSON(jsonEscaper{w})
	case "csv":
		return r.WriteCSV(w, o.csvTable())
	case "xlsx":
		return r.WriteXLSX(w)
	case "html":
		return r.WriteHTML(w)
	default:
		return writeReportText(r, w)
	}
}

// announce gives the verdict to whoever would not otherwise see it: a CSV has no place for one. A CSV is not called
// balanced, since the ties of the other tables have not been checked.
func (a *app) announce(head report.Head, path, format string) {
	a.progress.clear()
	if head.Verdict != report.Balanced && (path != "" || format == "csv") {
		a.log.Warn("the report is not balanced", "verdict", head.Verdict, "why", strings.Join(head.Reasons, " "))
	}
	if path != "" {
		verdict := strings.ToLower(head.Verdict.Title())
		if format == "csv" && head.Verdict == report.Balanced {
			verdict = "reconciled"
		}
		p := newPage(a.stdout)
		p.linef("Wrote %s: %s.", path, verdict)
		_ = p.flush()
	}
}

// writeOutput replaces the file at path only once write has succeeded. The temporary file goes beside it,
// since a container may have no other place to write to.
func (a *app) writeOutput(path string, write func(w io.Writer) error) error {
	buffered := func(w io.Writer) error {
		buffer := bufio.NewWriterSize(w, 64<<10)
		if err := write(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	}
	if path == "" {
		return buffered(a.stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return billing.Refuse("--output %s is not a regular file: leave the flag out to write to standard output", path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // or the link itself would be replaced
	}
	dir := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(dir), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return billing.Refuse("--output: cannot write in %s: %w", dir, cause.Err)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := buffered(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
