package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/pflag"

	"biller/internal/billing"
	"biller/internal/importer"
	"biller/ledger"
)

// tableFlags adds the flags that say how to read any kind of table.
func tableFlags(f *pflag.FlagSet, o *importer.Options) {
	f.StringArrayVar(&o.Map, "map", nil, "read a header as a column: `HEADER=COLUMN`; may be repeated")
	f.StringArrayVar(&o.Ignore, "ignore", nil, "leave the column with this `HEADER` unread; may be repeated")
	f.StringVar(&o.Sheet, "sheet", "", "`NAME` of the sheet to read, where a workbook has several")
}

// readingFlags is tableFlags for a table that has dates and numbers.
func readingFlags(f *pflag.FlagSet, o *importer.Options) {
	tableFlags(f, o)
	f.Var(&o.DateOrder, "date-order", "how to read 03/02/2027, where the file does not show it")
	f.Var(&o.DecimalMark, "decimal-mark", "how to read 1.234, where the file does not show it")
}

// openLedgerAndFile opens the ledger first, so that a wrong setting is reported before a pipe is read to its end.
func (a *app) openLedgerAndFile(
	ctx context.Context, path string, dryRun bool,
) (*ledger.Ledger, importer.Content, error) {
	l, err := a.openLedger(ctx, use{dryRun: dryRun})
	if err != nil {
		return nil, nil, err
	}
	content, err := a.openImport(ctx, path)
	return l, content, err
}

// openImport opens a file that is closed when the command ends.
func (a *app) openImport(ctx context.Context, path string) (importer.Content, error) {
	if path == "-" {
		return a.spool(ctx, a.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, billing.Refuse("%w", err)
	}
	a.opened = append(a.opened, file)
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, billing.Refuse("%s is a folder: name a file in it", path)
	case !info.Mode().IsRegular():
		return a.spool(ctx, file)
	}
	return io.NewSectionReader(file, 0, info.Size()), nil
}

// spool copies a pipe to disk: a file may have to be read twice, and a slow writer must not keep a transaction open.
func (a *app) spool(ctx context.Context, pipe io.Reader) (importer.Content, error) {
	file, err := importer.NewScratch()
	if err != nil {
		return nil, billing.Refuse("%w", err)
	}
	a.opened = append(a.opened, file)
	var size int64
	copied := make(chan error, 1)
	go func() {
		var err error
		size, err = io.Copy(file, io.LimitReader(pipe, importer.MaxFileBytes+1))
		copied <- err
	}()
	select {
	case err := <-copied:
		return io.NewSectionReader(file, 0, size), err
	case <-ctx.Done(): // a read of standard input cannot be interrupted
		return nil, ctx.Err()
	}
}
