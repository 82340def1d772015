package pricelist

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"biller/internal/money"
	"biller/internal/pricing"
)

// isWritten reports whether a node is text or a number. Either is read as it is written, with quotes or without.
func isWritten(node *yaml.Node) bool {
	tags := []string{"!!str", "!!int", "!!float", "!!timestamp"}
	return node.Kind == yaml.ScalarNode && node.Value != "" && slices.Contains(tags, node.ShortTag())
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.Kind == yaml.MappingNode:
		return "a set of fields"
	case node.Value == "" || isNull(node):
		return "empty"
	case node.ShortTag() == "!!bool":
		return fmt.Sprintf("%.40s", node.Value)
	case !isWritten(node):
		return fmt.Sprintf("tagged %.40s", node.ShortTag())
	default:
		return fmt.Sprintf("%.40q", node.Value)
	}
}

func (v value) mustBe(what string) error {
	return fmt.Errorf("must be %s, and is %s", what, describe(v.Node))
}

func text[T ~string](into *T) field {
	return func(v value) error {
		if !isWritten(v.Node) {
			return v.mustBe("text")
		}
		*into = T(v.Value)
		return nil
	}
}

func currency(into *money.Currency) field {
	return func(v value) error {
		if !isWritten(v.Node) {
			return v.mustBe("a code such as eur")
		}
		*into = money.Currency(strings.ToLower(v.Value))
		return nil
	}
}

// whole takes "12.0", which programs write. It refuses "1.000", which is a thousand to some and one to others.
func whole[T int | int64](into *T) field {
	return func(v value) error {
		n, err := strconv.ParseInt(strings.TrimSuffix(v.Value, ".0"), 10, 64)
		if err != nil || !isWritten(v.Node) || len(v.Value) > money.DecimalDigits {
			return v.mustBe("a whole number such as 1000")
		}
		*into = T(n)
		return nil
	}
}

// positive is whole for a field in which a zero, once stored, would mean that it was left out.
func positive[T int | int64](into *T, alternative string) field {
	return func(v value) error {
		if err := whole(into)(v); err != nil {
			return err
		}
		if *into < 1 {
			return fmt.Errorf("must be 1 or more%s", alternative)
		}
		return nil
	}
}

// scientific matches a number such as 2e-05, which is how many programs write a small price into JSON.
var scientific = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?[eE][-+]?\d{1,2}$`)

// scientificPlaces is enough for every number that scientific matches, so that none is rounded.
const scientificPlaces = 130

func decimal(into *money.Decimal) field {
	return func(v value) (err error) {
		written := v.Value
		if scientific.MatchString(written) {
			exact, _ := new(big.Rat).SetString(written)
			written = exact.FloatString(scientificPlaces)
		}
		*into, err = money.NewDecimal(written)
		if err != nil || !isWritten(v.Node) {
			const what = "a number such as 0.25, with at most %d digits and %d decimals"
			return v.mustBe(fmt.Sprintf(what, money.DecimalDigits, money.DecimalPlaces))
		}
		return nil
	}
}

func percent(into *pricing.Percent) field {
	return func(v value) (err error) {
		*into, err = pricing.ParsePercent(v.Value)
		if err != nil || !isWritten(v.Node) {
			return v.mustBe("a number such as 12.5, with at most 2 decimals")
		}
		if *into <= 0 {
			return v.mustBe("more than 0")
		}
		return nil
	}
}
