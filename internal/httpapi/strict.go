package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// What is left out of a request often means the most: a whole refund, no dry run, every customer's rows. So a value
// that the caller meant to give, and lost on the way, must not pass for one that is left out.

// mayBeEmpty has the parameters for which an empty value means the same as none.
var mayBeEmpty = map[string]bool{"after": true, "reason": true}

// checkQuery refuses the parameters that huma would drop without a word.
func checkQuery(query string) *Problem {
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return newProblem(http.StatusBadRequest, "invalid", "the query is not properly percent-encoded")
	}
	for name, values := range parameters {
		switch {
		case len(values) > 1:
			return badParameter(name, "is given twice: a list has commas between its values")
		case values[0] == "" && !mayBeEmpty[name]:
			return badParameter(name, "is empty: give it a value, or leave it out")
		}
	}
	return nil
}

func badParameter(name, message string) *Problem {
	p := newProblem(http.StatusUnprocessableEntity, "invalid", "validation failed")
	p.Errors = []FieldProblem{{"query." + name, message}}
	return p
}

// unmarshalWithoutNulls reads a body, none of whose fields may be null. huma reads each body into an any first.
func unmarshalWithoutNulls(data []byte, into any) error {
	if err := json.Unmarshal(data, into); err != nil {
		return err
	}
	parsed, ok := into.(*any)
	if !ok {
		return nil
	}
	fields, _ := (*parsed).(map[string]any)
	for name, value := range fields {
		if value == nil {
			return fmt.Errorf("%.80q is null: give it a value, or leave it out", name)
		}
	}
	return nil
}
