package table

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/reflectx"

	"biller/internal/calendar"
	"biller/internal/money"
)

// Columns carries rows of T, a struct with db tags, to and from SQL a batch at a time.
//
// An empty string, a zero time and a zero date are NULL in the database, as is a zero in the
// numbers named nullable.
type Columns[T any] []Column

// Column is one field of a row.
type Column struct {
	Name     string
	Field    []int
	SQLType  string
	nullable bool
}

var (
	timeType    = reflect.TypeFor[time.Time]()
	dateType    = reflect.TypeFor[calendar.Date]()
	decimalType = reflect.TypeFor[money.Decimal]()
)

// ColumnsOf returns a column for each field of T that has a db tag. In nullableNumbers, zero is stored as NULL.
func ColumnsOf[T any](nullableNumbers ...string) Columns[T] {
	var all Columns[T]
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		name := field.Tag.Get("db")
		if name == "" {
			continue
		}
		c := Column{Name: name, Field: field.Index, nullable: true}
		switch kind := field.Type.Kind(); {
		case field.Type == timeType:
			c.SQLType = "timestamptz"
		case field.Type == dateType:
			c.SQLType = "date"
		case field.Type == decimalType:
			c.SQLType = "numeric"
		case kind == reflect.String:
			c.SQLType = "text"
		case kind == reflect.Bool:
			c.SQLType = "boolean"
			c.nullable = false
		default:
			c.SQLType = "bigint"
			c.nullable = slices.Contains(nullableNumbers, name)
		}
		all = append(all, c)
	}
	return all
}

// SelectFrom lists the columns of a table for sqlx to scan into a T. exprs replaces some of them.
func (cs Columns[T]) SelectFrom(alias string, exprs map[string]string) string {
	zeroes := map[string]string{"timestamptz": "'0001-01-01 00:00+00'", "text": "''", "numeric": "''", "bigint": "0"}
	return cs.Join(func(c Column) string {
		expr := c.expression(alias, exprs)
		if zero := zeroes[c.SQLType]; c.nullable && zero != "" {
			expr = "coalesce(" + expr + ", " + zero + ")"
		}
		return expr + ` AS "` + c.Name + `"`
	})
}

func (c Column) expression(alias string, exprs map[string]string) string {
	expr, ok := exprs[c.Name]
	if !ok {
		expr = alias + `."` + c.Name + `"`
	}
	if c.SQLType == "numeric" {
		return "trim_scale(" + expr + ")::text"
	}
	return expr
}

// Join formats each column, and joins the results that are not empty with commas.
func (cs Columns[T]) Join(format func(Column) string) string {
	var parts []string
	for _, c := range cs {
		if part := format(c); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}

// Names returns the columns' names, unquoted.
func (cs Columns[T]) Names() (names []string) {
	for _, c := range cs {
		names = append(names, c.Name)
	}
	return names
}

// List is the columns' names, for SQL.
func (cs Columns[T]) List() string {
	return cs.Join(func(c Column) string { return `"` + c.Name + `"` })
}

// Only returns the named columns, in their original order.
func (cs Columns[T]) Only(names ...string) Columns[T] {
	return slices.DeleteFunc(slices.Clone(cs), func(c Column) bool { return !slices.Contains(names, c.Name) })
}

// Except returns all but the named columns.
func (cs Columns[T]) Except(names ...string) Columns[T] {
	return slices.DeleteFunc(slices.Clone(cs), func(c Column) bool { return slices.Contains(names, c.Name) })
}

// InsertAs adds rows to table in their order, with each column's value given by an expression on the table batch.
func (cs Columns[T]) InsertAs(tx *sqlx.Tx, table string, value func(Column) string, rows []*T) error {
	if len(rows) == 0 {
		return nil
	}
	batch, args := cs.Batch(rows)
	_, err := tx.Exec(`INSERT INTO `+table+` (`+cs.List()+`) SELECT `+cs.Join(value)+` FROM `+batch, args...)
	return err
}

// Insert adds rows to table. suffix may hold an ON CONFLICT clause.
func (cs Columns[T]) Insert(tx *sqlx.Tx, table, suffix string, rows []*T) error {
	if len(rows) == 0 {
		return nil
	}
	batch, args := cs.Batch(rows)
	_, err := tx.Exec(`INSERT INTO `+table+` (`+cs.List()+`) SELECT * FROM `+batch+` `+suffix, args...)
	return err
}

// Update runs a statement in which %s stands for the rows, as a table named batch. Each must match one row.
func (cs Columns[T]) Update(tx *sqlx.Tx, statement string, rows []*T) error {
	if len(rows) == 0 {
		return nil
	}
	batch, args := cs.Batch(rows)
	result, err := tx.Exec(fmt.Sprintf(statement, batch), args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n != int64(len(rows)) {
		//nolint:errorlint // err may be nil
		return fmt.Errorf("updated %d rows of %T, not %d (%v)", n, rows[0], len(rows), err)
	}
	return nil
}

// Assignments sets each column from the batch, but for the exceptions.
func (cs Columns[T]) Assignments(except ...string) string {
	return cs.Except(except...).Join(func(c Column) string { return `"` + c.Name + `" = batch."` + c.Name + `"` })
}

// Batch is rows as a table, with an array parameter for each column whose values differ.
// Most columns of a batch have one value throughout, which is then sent and parsed only once.
func (cs Columns[T]) Batch(rows []*T) (table string, args []any) {
	var selected, arrays, names []string
	var buffer []byte
	for i, c := range cs {
		first := reflectx.FieldByIndexesReadOnly(reflect.ValueOf(rows[0]), c.Field)
		varies := i == 0 // one array at least gives the table its length
		for _, row := range rows[1:] {
			varies = varies || !isSame(first, reflectx.FieldByIndexesReadOnly(reflect.ValueOf(row), c.Field))
			if varies {
				break
			}
		}
		buffer = append(buffer[:0], '{')
		for _, row := range rows {
			buffer = c.appendValue(buffer, reflectx.FieldByIndexesReadOnly(reflect.ValueOf(row), c.Field))
			buffer = append(buffer, ',')
			if !varies {
				break
			}
		}
		buffer[len(buffer)-1] = '}'
		args = append(args, string(buffer))

		name := `"` + c.Name + `"`
		array := "$" + strconv.Itoa(len(args)) + "::" + c.SQLType + "[]"
		if varies {
			selected = append(selected, name)
			arrays = append(arrays, array)
			names = append(names, name)
		} else {
			selected = append(selected, "("+array+")[1] AS "+name)
		}
	}
	return fmt.Sprintf("(SELECT %s FROM unnest(%s) AS varying (%s)) AS batch",
		strings.Join(selected, ", "), strings.Join(arrays, ", "), strings.Join(names, ", ")), args
}

// isSame is reflect.Value.Equal, which is slow for a time.
func isSame(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.String:
		return a.String() == b.String()
	case reflect.Bool:
		return a.Bool() == b.Bool()
	case reflect.Struct:
		first, _ := reflect.TypeAssert[time.Time](a)
		second, _ := reflect.TypeAssert[time.Time](b)
		return first.Equal(second)
	default:
		return a.Int() == b.Int()
	}
}

// appendValue writes an element of an array literal.
func (c Column) appendValue(b []byte, v reflect.Value) []byte {
	switch {
	case c.nullable && c.SQLType != "timestamptz" && v.IsZero():
		return append(b, "NULL"...)
	case c.SQLType == "text", c.SQLType == "numeric":
		return appendQuoted(b, v.String())
	case c.SQLType == "bigint":
		return strconv.AppendInt(b, v.Int(), 10)
	case c.SQLType == "boolean":
		return strconv.AppendBool(b, v.Bool())
	case c.SQLType == "date":
		return calendar.Date(v.Int()).UTC().AppendFormat(b, time.DateOnly)
	}
	t, _ := reflect.TypeAssert[time.Time](v)
	if t.IsZero() {
		return append(b, "NULL"...)
	}
	return t.UTC().AppendFormat(b, time.RFC3339Nano)
}

func appendQuoted(b []byte, text string) []byte {
	b = append(b, '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			b = append(b, '\\')
		}
		b = append(b, text[i])
	}
	return append(b, '"')
}
