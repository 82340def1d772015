package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
)

// printLongJSON is print's JSON for an object whose last field is a list that need not fit in memory.
// object has that list empty, and each gives its rows.
func printLongJSON[Row any](a *app, object any, each func(visit func(Row) error) error) error {
	a.progress.clear()
	marshal := json.Marshal
	marshalRow := json.Marshal
	var beforeRow, afterRows string
	if isTerminal(a.stdout) {
		beforeRow, afterRows = "\n    ", "\n  "
		marshal = func(v any) ([]byte, error) { return json.MarshalIndent(v, "", "  ") }
		marshalRow = func(v any) ([]byte, error) { return json.MarshalIndent(v, "    ", "  ") }
	}
	frame, err := marshal(object)
	if err != nil {
		return err
	}
	frame = escapeControls(frame)
	listEnd := bytes.LastIndexByte(frame, ']')

	// A bufio.Writer keeps its first error, and returns it from every later write.
	w := bufio.NewWriterSize(a.stdout, 64<<10)
	_, _ = w.Write(frame[:listEnd])
	separator := ""
	err = each(func(row Row) error {
		encoded, err := marshalRow(row)
		if err != nil {
			return err
		}
		_, _ = w.WriteString(separator + beforeRow)
		separator = ","
		_, err = w.Write(escapeControls(encoded))
		return err
	})
	if err != nil {
		return err
	}
	if separator != "" {
		_, _ = w.WriteString(afterRows)
	}
	_, _ = w.Write(append(frame[listEnd:], '\n'))
	return w.Flush()
}
