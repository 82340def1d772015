package cli

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/document"
	"biller/internal/view"
	"biller/ledger/books"
)

// documentOptions are what the commands share that write documents.
type documentOptions struct {
	formats []document.Format
	output  string
	json    bool
}

func (o *documentOptions) register(cmd *cobra.Command, formatUsage string) {
	dataFlags(cmd, func(f *pflag.FlagSet) {
		namesFlag(f, &o.formats, []document.Format{document.PDF, document.HTML, document.UBL}, "format", formatUsage)
		f.StringVarP(&o.output, "output", "o", "", "`FILE` to write (default standard output)")
		f.BoolVar(&o.json, "json", false, "with --output, say as JSON what was written")
	})
}

// written is the result of a command that has written documents to a file.
type written struct {
	Output    string `json:"output"`
	Number    string `json:"number,omitempty"`
	Documents int    `json:"documents"`
}

func (a *app) announceDocuments(o *documentOptions, w written) error {
	if o.output == "" {
		return nil
	}
	return a.print(&format{json: o.json}, w, func(p *page) {
		p.linef("Wrote %s: %s%s.", w.Output, plural(w.Documents, "document"), labelled(", number ", w.Number))
	})
}

// documentWriter has the font of the setting, if there is one.
func (a *app) documentWriter() (*document.Writer, error) {
	var font []byte
	var err error
	if a.pdfFont != "" {
		font, err = os.ReadFile(a.pdfFont)
	}
	if err != nil {
		return nil, billing.Refuse("--pdf-font: %w", err)
	}
	writer, err := document.NewWriter(font)
	if err != nil {
		return nil, billing.Refuse("--pdf-font: %w", err)
	}
	return writer, nil
}

func (a *app) downloadCommand() *cobra.Command {
	var o documentOptions
	cmd := &cobra.Command{
		Use:   "download INVOICE",
		Short: "Write an invoice or a credit note as PDF, HTML or UBL",
		Long:  "Write an invoice or a credit note, by its number or its ID. It is the same bytes whenever it is written.",
		Example: `  biller invoice download 2027-000042 --format pdf --output invoice.pdf
  biller invoice download sub_0042:2027-03-01 --format ubl > invoice.xml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.download(cmd.Context(), &o, args[0]) },
	}
	o.register(cmd, "`FORMAT`: pdf, html or ubl (default by the name of the output, or else pdf)")
	return cmd
}

func (o *documentOptions) onlyFormat() (document.Format, error) {
	switch extension := strings.ToLower(filepath.Ext(o.output)); {
	case len(o.formats) > 1:
		return "", billing.Refuse("give one --format")
	case len(o.formats) == 1:
		return o.formats[0], nil
	case extension == ".html":
		return document.HTML, nil
	case extension == ".xml":
		return document.UBL, nil
	default:
		return document.PDF, nil
	}
}

func (a *app) download(ctx context.Context, o *documentOptions, id string) error {
	f, err := o.onlyFormat()
	if err := errors.Join(err, checkText([]string{id})); err != nil {
		return err
	}
	if f == document.PDF && o.output == "" && isTerminal(a.stdout) {
		return billing.Refuse("a PDF is not for a terminal: add --output invoice.pdf")
	}
	writer, err := a.documentWriter()
	if err != nil {
		return err
	}
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	d, err := books.Of(l).Document(ctx, id)
	if err != nil {
		return err
	}
	content, err := view.Render(writer, d, f)
	if err != nil {
		return err
	}
	err = a.writeOutput(o.output, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	return a.announceDocuments(o, written{o.output, d.Number, 1})
}

func (a *app) exportDocumentsCommand() *cobra.Command {
	var o documentOptions
	var window windowFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write a month's invoices and credit notes to a ZIP file",
		Long:  "Write the invoices and credit notes that were issued in a month to a ZIP file, each named by its number.",
		Example: `  biller invoice export --month last --output invoices.zip
  biller invoice export --month 2027-03 --format pdf,ubl --output march.zip`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.exportDocuments(cmd.Context(), &o, &window) },
	}
	window.register(cmd)
	cmd.MarkFlagsOneRequired("month", "from")
	o.register(cmd, "`FORMATS`: any of pdf, html and ubl (default pdf)")
	return cmd
}

func (a *app) exportDocuments(ctx context.Context, o *documentOptions, flags *windowFlags) error {
	window, err := flags.resolve(a.now(), a.zone)
	if err != nil {
		return err
	}
	if o.output == "" && isTerminal(a.stdout) {
		return billing.Refuse("a ZIP file is not for a terminal: add --output invoices.zip")
	}
	e := &export{formats: o.formats}
	if e.formats == nil {
		e.formats = []document.Format{document.PDF}
	}
	e.writer, err = a.documentWriter()
	if err != nil {
		return err
	}
	l, err := a.openLedger(ctx, use{dryRun: true})
	if err != nil {
		return err
	}
	err = a.writeOutput(o.output, func(w io.Writer) error {
		return e.write(ctx, w, books.Of(l), window, func() { a.progress.report("writing", e.count, 0) })
	})
	if err != nil {
		return err
	}
	return a.announceDocuments(o, written{Output: o.output, Documents: e.count})
}

// export is a ZIP file of documents that is being written.
type export struct {
	writer  *document.Writer
	formats []document.Format
	count   int
}

// write reads each page of documents while the one before it is being rendered.
func (e *export) write(ctx context.Context, w io.Writer, b books.Books, window calendar.Window, progress func()) error {
	whole := &archive{out: w}
	defer whole.close()
	var adding errgroup.Group
	readErr := b.Documents(ctx, window, func(page []*document.Document) error {
		if err := adding.Wait(); err != nil {
			return err
		}
		adding.Go(func() error {
			defer progress()
			return e.addInEachFormat(whole, page)
		})
		return nil
	})
	if err := cmp.Or(adding.Wait(), readErr); err != nil {
		return err
	}
	return whole.finish()
}

func (e *export) addInEachFormat(whole *archive, page []*document.Document) error {
	e.count += len(page)
	for _, f := range e.formats {
		err := whole.addBatch(func(batch *zip.Writer) error { return e.addPage(batch, page, f) })
		if err != nil {
			return err
		}
	}
	return nil
}

// addPage renders on every core, and adds the documents in their order.
func (e *export) addPage(batch *zip.Writer, page []*document.Document, f document.Format) error {
	contents := make([][]byte, len(page))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, d := range page {
		group.Go(func() (err error) {
			contents[i], err = view.Render(e.writer, d, f)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, d := range page {
		header := &zip.FileHeader{Name: d.Number + f.Extension(), Modified: d.IssuedOn.UTC(), Method: zip.Deflate}
		if f == document.PDF {
			header.Method = zip.Store // it is compressed already
		}
		file, err := batch.CreateHeader(header)
		if err == nil {
			_, err = file.Write(contents[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
