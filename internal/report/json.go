package report

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"
)

// WriteJSON writes the head's fields, and each table as an array of objects. Amounts are in minor units.
func (r *Report) WriteJSON(w io.Writer) error {
	head, err := json.Marshal(r.Head)
	if err != nil {
		return err
	}
	pending := head[:len(head)-1]      // without its closing brace, so that the tables join the same object
	for _, t := range r.Tables()[1:] { // the summary is the head
		pending = append(pending, ",\n\""+t.Name+`":[`...)
		separator := "\n"
		err := r.each(t, func(row ...Cell) error {
			pending = t.appendObject(append(pending, separator...), row)
			_, err := w.Write(pending)
			pending = pending[:0]
			separator = ",\n"
			return err
		})
		if err != nil {
			return err
		}
		pending = append(pending, ']')
	}
	_, err = w.Write(append(pending, "}\n"...))
	return err
}

// MarshalJSON writes the table as an array of objects.
func (t Table) MarshalJSON() ([]byte, error) {
	b := []byte{'['}
	err := t.rows(func(row ...Cell) error {
		if len(b) > 1 {
			b = append(b, ',')
		}
		b = t.appendObject(b, row)
		return nil
	})
	return append(b, ']'), err
}

func (t Table) appendObject(b []byte, row []Cell) []byte {
	separator := byte('{')
	for i, c := range t.columns {
		b = append(b, separator, '"')
		b = append(b, c.name...)
		separator = ','
		if c.isMoney {
			b = append(b, "_minor"...)
		}
		b = row[i].appendJSON(append(b, '"', ':'))
	}
	return append(b, '}')
}

func (c Cell) appendJSON(b []byte) []byte {
	var encoded []byte // strings always encode
	switch {
	case c.kind == kindBlank:
		return append(b, "null"...)
	case c.kind == kindPercent:
		return append(b, c.plain()...)
	case c.isNumber():
		return strconv.AppendInt(b, c.n, 10)
	case c.kind == kindStripeIDs:
		encoded, _ = json.Marshal(strings.Fields(c.text))
	default:
		text := c.plain()
		if isWord(text) {
			return append(append(append(b, '"'), text...), '"')
		}
		encoded, _ = json.Marshal(text)
	}
	return append(b, encoded...)
}
