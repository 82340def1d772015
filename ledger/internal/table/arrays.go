package table

import (
	"reflect"

	"github.com/jmoiron/sqlx/reflectx"
)

// Arrays is rows as one array parameter for each column, for a function that takes a batch that way.
// There must be at least one row.
func (cs Columns[T]) Arrays(rows []*T) (args []any) {
	var buffer []byte
	for _, c := range cs {
		buffer = append(buffer[:0], '{')
		for _, row := range rows {
			buffer = c.appendValue(buffer, reflectx.FieldByIndexesReadOnly(reflect.ValueOf(row), c.Field))
			buffer = append(buffer, ',')
		}
		buffer[len(buffer)-1] = '}'
		args = append(args, string(buffer))
	}
	return args
}
