package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/importer"
	"biller/ledger"
)

type usageImportOptions struct {
	reading     importer.Options
	dryRun      bool
	skipRefused bool
	format      format
}

func (a *app) importUsageCommand() *cobra.Command {
	var o usageImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Record usage events from CSV, TSV, XLSX or JSON",
		Long: `Record usage events, all or nothing. FILE may be - for standard input.

An event needs id, subscription, meter, quantity and at. Other columns are passed over. A time needs an offset or Z,
unless it is Unix time, its header ends in UTC, or --zone is given.

An event that is already recorded counts as a duplicate, so a file can safely be imported again. One is refused if its
id was recorded with other values, its subscription or meter is unknown, its quantity is negative, or its time is in
the future or older than --max-backlog.`,
		Example: `  biller usage import events.csv --dry-run
  biller usage import calls.xlsx --map "Calls=quantity" --zone Europe/Paris
  gunzip -c events.jsonl.gz | biller usage import - --skip-refused`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.importUsage(cmd.Context(), args[0], &o) },
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would be recorded and refused; keep nothing")
	dataFlags(cmd, func(f *pflag.FlagSet) {
		f.BoolVar(&o.skipRefused, "skip-refused", false, "list the events that are refused, and record the others")
		f.Var(&o.reading.Zone, "zone", "the time zone of the times and dates that name none, such as UTC")
	})
	readingFlags(cmd.Flags(), &o.reading)
	o.format.register(cmd)
	return cmd
}

func (a *app) importUsage(ctx context.Context, path string, o *usageImportOptions) error {
	l, content, err := a.openLedgerAndFile(ctx, path, o.dryRun)
	if err != nil {
		return err
	}
	im := &usageImport{app: a, options: o, result: newUsageImportResult(o.dryRun)}
	err = im.run(ctx, l, content)
	if problem, ok := errors.AsType[*importer.Problem](err); ok {
		im.list(usageProblem{Problem: *problem})
		return im.refuse("the file cannot be read")
	}
	switch {
	case errors.Is(err, errTooManyRefused):
		return im.refuse("these are the first %d events that are refused", im.result.Refused)
	case err != nil:
		return err
	case im.isRefused():
		refused := plural(im.result.Refused, "refused event")
		return im.refuse("the file has %s; --skip-refused records the others", refused)
	}
	return a.print(&o.format, im.result, im.result.print)
}

// usageImport is a file on its way into the ledger.
type usageImport struct {
	app     *app
	options *usageImportOptions
	result  *usageImportResult
}

var errTooManyRefused = errors.New("too many events are refused to go on looking")

func (im *usageImport) isRefused() bool { return im.result.Refused > 0 && !im.options.skipRefused }

func (im *usageImport) run(ctx context.Context, l *ledger.Ledger, content importer.Content) error {
	file, err := importer.OpenUsage(content, im.options.reading)
	if err != nil {
		return err
	}
	defer file.Close()
	err = l.ImportUsage(ctx, im.app.rules.MaxBacklog, func(record ledger.UsageRecorder) (bool, error) {
		err := im.feed(ctx, file, record)
		return !im.options.dryRun && !im.isRefused(), err
	})
	im.result.Ignored = file.Ignored()
	return err
}

// feed reads each page of the file while the database records the one before it.
func (im *usageImport) feed(ctx context.Context, file *importer.UsageFile, record ledger.UsageRecorder) error {
	pages := make(chan *usagePage)
	var reading errgroup.Group
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	reading.Go(func() error {
		defer close(pages)
		return readUsagePages(ctx, file, pages)
	})
	for page := range pages {
		if err := im.record(page, record); err != nil {
			stopReading()
			_ = reading.Wait() // its error would only say that it was stopped
			return err
		}
		done := im.result.Accepted + im.result.Duplicates + im.result.Refused
		im.app.progress.report("recording", done, int(float64(done)/page.progress))
	}
	return reading.Wait()
}

func (im *usageImport) record(page *usagePage, record ledger.UsageRecorder) error {
	receipt, err := record(page.events)
	if err != nil {
		return err
	}
	im.result.Accepted += receipt.Accepted
	im.result.Duplicates += receipt.Duplicates
	problems := page.problems
	for _, refusal := range receipt.Refused {
		problem := importer.Problem{Line: page.lines[refusal.Index], Reason: refusal.Reason}
		problems = append(problems, usageProblem{problem, page.events[refusal.Index].ID})
	}
	slices.SortFunc(problems, func(a, b usageProblem) int { return cmp.Compare(a.Line, b.Line) })
	for _, problem := range problems {
		if im.isRefused() && im.result.Refused == ledger.MaxImportProblems {
			return errTooManyRefused
		}
		im.result.Refused++
		im.list(problem)
	}
	return nil
}

// A page is large because its events are inserted in the order of their keys: the more of one subscription's events
// it holds, the fewer pages of the indexes each one touches. The limit in bytes is for files with long IDs.
const (
	usagePageRows  = 50_000
	usagePageBytes = 4 << 20
)

// usagePage is some rows of a file.
type usagePage struct {
	events   []billing.UsageEvent
	lines    []int          // of each event
	problems []usageProblem // the rows that cannot be read
	bytes    int
	progress float64 // the share of the file that ends with this page
}

func (p *usagePage) add(row *importer.UsageRow) {
	p.bytes += len(row.ID) + len(row.Subscription) + len(row.Meter)
	if row.Problem != nil {
		p.bytes += len(row.Problem.Value)
		p.problems = append(p.problems, usageProblem{*row.Problem, row.ID})
		return
	}
	p.lines = append(p.lines, row.Line)
	p.events = append(p.events, billing.UsageEvent{
		ID: row.ID, SubscriptionID: row.Subscription, Meter: row.Meter, Quantity: row.Quantity, At: row.At,
	})
}

func (p *usagePage) isFull() bool {
	return len(p.events)+len(p.problems) == usagePageRows || p.bytes >= usagePageBytes
}

func readUsagePages(ctx context.Context, file *importer.UsageFile, pages chan<- *usagePage) error {
	page := &usagePage{}
	send := func() error {
		page.progress = file.Progress()
		select {
		case pages <- page:
			page = &usagePage{}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for row, err := range file.Rows() {
		if err != nil {
			return cmp.Or(send(), err) // the rows above the fault are still judged
		}
		page.add(&row)
		if !page.isFull() {
			continue
		}
		if err := send(); err != nil {
			return err
		}
	}
	return send()
}
