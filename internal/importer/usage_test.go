package importer_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"biller/internal/importer"
)

// readEvents returns each event's quantity and time, or else its problem.
func readEvents(content string, options importer.Options) string {
	file, err := importer.OpenUsage(strings.NewReader(content), options)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	var all []string
	for row, err := range file.Rows() {
		switch {
		case err != nil:
			return err.Error()
		case row.Problem != nil:
			all = append(all, row.Problem.Error())
		default:
			all = append(all, string(row.Quantity)+" at "+row.At.UTC().Format(time.RFC3339Nano))
		}
	}
	return strings.Join(all, " / ")
}

func TestAnEventsTimeIsAnInstantOrIsRefused(t *testing.T) {
	for _, c := range []struct{ header, text, zone, want string }{
		{"at", "2027-03-02T10:00:00.123456+01:00", "", "2027-03-02T09:00:00.123456Z"},
		{"at", "2027-03-02 10:00:00.123456-05", "Asia/Tokyo", "2027-03-02T15:00:00.123456Z"},
		{"at", "1803981600.25", "", "2027-03-02T10:00:00.25Z"},
		{"at", "1803981600123", "", "2027-03-02T10:00:00.123Z"},
		{"at", "1803981600123456", "", "2027-03-02T10:00:00.123456Z"},
		{"at", "2 Mar 2027 2:00 AM PST", "", "2027-03-02T10:00:00Z"},
		{"Time (UTC)", "2027-03-02 10:00", "Asia/Tokyo", "2027-03-02T10:00:00Z"},
		{"at", "2027-03-02 10:00", "Europe/Paris", "2027-03-02T09:00:00Z"},
		{"at", "2027-03-02", "Europe/Paris", "2027-03-01T23:00:00Z"},
		{"at", "2027-03-02 10:00 CST", "Asia/Shanghai", "2027-03-02T02:00:00Z"},
		{"at", "2027-03-02 10:00 CST", "", "several zones"},
		{"at", "2027-03-02T10:00:00", "", "--zone"},
		{"at", "2027-03-02", "", "--zone"},
		{"at", "03/02/2027 10:00", "UTC", "--date-order"},
		{"at", "2027-03-28 02:30", "Europe/Paris", "is skipped"},
		{"at", "2027-10-31 02:30", "Europe/Paris", "comes twice"},
		{"at", "1.80398E+09", "", "is not a"},
	} {
		var options importer.Options
		if c.zone != "" {
			if err := options.Zone.Set(c.zone); err != nil {
				t.Fatal(err)
			}
		}
		got := readEvents(lines("id,subscription,meter,quantity,"+c.header, "e,a,m,1,"+c.text), options)
		if !strings.Contains(got, c.want) {
			t.Errorf("%s in %q: got %s, want %s", c.text, c.zone, got, c.want)
		}
	}
}

func TestAnEventIsReadExactlyOrIsRefused(t *testing.T) {
	const header, at = "id;subscription;meter;quantity;at\n", ";1803981600\n"
	const object = `{"id": 7, "subscription": "a", "meter": "m", "at": 1803981600`
	for _, c := range [][2]string{
		{header + "e;a;m;123456789012345678.000000000001" + at, "123456789012345678.000000000001 at"},
		{header + "e;a;m;1.234" + at, "--decimal-mark"},
		{header + "e;a;m;1.234" + at + "f;a;m;0,5" + at, "1234 at"},
		{header + "e;a;m;0.0000000000001" + at, "12 decimals"},
		{header + "e;a;m;3 GB" + at, "not a plain number"},
		{header + "e;a;m;" + at, "is required"},
		{header + "1.23E+15;a;m;1" + at, "by a spreadsheet"},
		{header + "e;1.23E+15;m;1" + at, "by a spreadsheet"},
		{"e;a;m;1" + at + header, "an event stands above the header"},
		{"id;subscription;meter;at\n", "--map HEADER=quantity"},
		{object + `, "quantity": 1.5e-7}`, "0.00000015 at"},
		{object + `}`, "has no quantity"},
	} {
		if got := readEvents(c[0], importer.Options{}); !strings.Contains(got, c[1]) {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestAWorkbooksTimeIsKeptToTheMillisecondAndNeedsAZone(t *testing.T) {
	book := excelize.NewFile()
	at := time.Date(2027, time.March, 2, 23, 59, 59, 123_000_000, time.UTC)
	err := errors.Join(
		book.SetSheetRow("Sheet1", "A1", &[]string{"id", "subscription", "meter", "quantity", "at"}),
		book.SetSheetRow("Sheet1", "A2", &[]any{"e", "a", "m", 1.234, at}),
	)
	var content strings.Builder
	var inParis importer.Options
	if err := errors.Join(err, book.Write(&content), inParis.Zone.Set("Europe/Paris")); err != nil {
		t.Fatal(err)
	}
	if got := readEvents(content.String(), inParis); got != "1.234 at 2027-03-02T22:59:59.123Z" {
		t.Errorf("got %s", got)
	}
	if got := readEvents(content.String(), importer.Options{}); !strings.Contains(got, "--zone") {
		t.Errorf("without a zone, got %s", got)
	}
}
