package table

import (
	"fmt"
	"reflect"
	"time"

	"biller/internal/calendar"
)

// SelectBare lists the columns of a table for Targets. Unlike SelectFrom it leaves NULL as it is, which costs neither
// side anything. exprs replaces some of the columns.
func (cs Columns[T]) SelectBare(alias string, exprs map[string]string) string {
	return cs.Join(func(c Column) string { return c.expression(alias, exprs) })
}

// Targets are what Rows.Scan needs to fill a row. They take NULL for the zero value, and are several times as quick
// as sqlx, which turns each number of a named type into text and back.
func (cs Columns[T]) Targets(row *T) []any {
	targets := make([]any, len(cs))
	for i, c := range cs {
		targets[i] = target{reflect.ValueOf(row).Elem().FieldByIndex(c.Field)}
	}
	return targets
}

type target struct{ field reflect.Value }

// Scan implements sql.Scanner.
func (t target) Scan(column any) error {
	switch value := column.(type) {
	case nil:
		t.field.SetZero()
	case string:
		t.field.SetString(value)
	case int64:
		t.field.SetInt(value)
	case bool:
		t.field.SetBool(value)
	case time.Time:
		if t.field.Type() == dateType {
			t.field.SetInt(int64(calendar.NewDate(value.Date())))
		} else {
			t.field.Set(reflect.ValueOf(column))
		}
	default:
		return fmt.Errorf("a %T cannot be read into a %s", column, t.field.Type())
	}
	return nil
}
