package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// FieldChange is the difference in one field of a definition. A tier's is named as in "tiers[1].up_to".
type FieldChange struct {
	Field string `json:"field"`
	ValueChange
}

// ValueChange has two values as JSON. Either is empty where the field is left out.
type ValueChange struct {
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// Before is the old value as text, or "none".
func (c ValueChange) Before() string { return cmp.Or(plainValue(c.From), "none") }

// After is the new value as text, or "none".
func (c ValueChange) After() string { return cmp.Or(plainValue(c.To), "none") }

// plainValue leaves a number as it is written, which gjson would take through a float.
func plainValue(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // only a string is changed
	return text
}

// compareFields lists the fields in which two JSON definitions differ. An empty one has no fields.
func compareFields(before, after string) []FieldChange {
	var fields []FieldChange
	places := map[string]int{}
	fieldAt := func(path string) *FieldChange {
		if _, known := places[path]; !known {
			places[path] = len(fields)
			fields = append(fields, FieldChange{Field: path})
		}
		return &fields[places[path]]
	}
	eachField(gjson.Parse(after), "", func(path string, value json.RawMessage) { fieldAt(path).To = value })
	eachField(gjson.Parse(before), "", func(path string, value json.RawMessage) { fieldAt(path).From = value })
	return slices.DeleteFunc(fields, func(f FieldChange) bool {
		return f.Field == "id" || plainValue(f.From) == plainValue(f.To)
	})
}

// eachField visits the plain values inside a JSON value, in the order in which they are written.
func eachField(value gjson.Result, path string, visit func(path string, value json.RawMessage)) {
	switch {
	case value.IsArray():
		for i, item := range value.Array() {
			eachField(item, fmt.Sprintf("%s[%d]", path, i), visit)
		}
	case value.IsObject():
		if path != "" {
			path += "."
		}
		for key, member := range value.ForEach {
			eachField(member, path+key.Str, visit)
		}
	case value.Type != gjson.Null:
		visit(path, json.RawMessage(value.Raw))
	}
}
