package table

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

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

// Stream is StreamRows for a query that selects SelectBare.
func (cs Columns[T]) Stream(tx *sqlx.Tx, visit func(*T) error, query string, args ...any) error {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := new(T)
	for targets := cs.Targets(row); rows.Next(); {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Select is Stream for a caller that keeps the rows.
func (cs Columns[T]) Select(tx *sqlx.Tx, query string, args ...any) (rows []*T, err error) {
	keep := func(row *T) error {
		rows = append(rows, new(*row))
		return nil
	}
	err = cs.Stream(tx, keep, query, args...)
	return rows, err
}

// With adds a field that is not stored, for a query that works it out as its last column.
func (cs Columns[T]) With(field string) Columns[T] {
	found, _ := reflect.TypeFor[T]().FieldByName(field)
	return append(slices.Clip(cs), Column{Name: field, Field: found.Index})
}
