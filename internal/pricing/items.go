package pricing

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Limits of a subscription's items. The schema holds the same ones.
const (
	MaxItems        = 20
	MaxItemQuantity = 999_999_999
)

// Items are the prices that a subscription has beside its own amount, as in "api-calls seats:5".
// It is text, so that terms can be compared.
type Items string

// Item is one of them. A quantity that is left out is 1.
type Item struct {
	PriceID  string
	Quantity int64
}

// ParseItems reads a list that has spaces, commas or semicolons between its items, and puts it in order.
func ParseItems(text string) (Items, error) {
	var list []Item
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		item, err := parseItem(word)
		switch {
		case err != nil:
			return "", err
		case slices.ContainsFunc(list, func(other Item) bool { return other.PriceID == item.PriceID }):
			return "", fmt.Errorf("has %s twice", item.PriceID)
		case len(list) == MaxItems:
			return "", fmt.Errorf("has more than %d items", MaxItems)
		}
		list = append(list, item)
	}
	return joinItems(list), nil
}

func parseItem(word string) (Item, error) {
	id, quantity, hasQuantity := strings.Cut(word, ":")
	if !IsCatalogID(id) {
		return Item{}, fmt.Errorf("has %.80q, which is no item such as seats:5 or api-calls", word)
	}
	if !hasQuantity {
		return Item{id, 1}, nil
	}
	n, err := strconv.ParseUint(quantity, 10, 63)
	if err != nil || n > MaxItemQuantity {
		return Item{}, fmt.Errorf("has %.80q, whose quantity is no whole number from 0 to 999,999,999", word)
	}
	return Item{id, int64(n)}, nil
}

func joinItems(list []Item) Items {
	slices.SortFunc(list, func(a, b Item) int { return strings.Compare(a.PriceID, b.PriceID) })
	words := make([]string, len(list))
	for i, item := range list {
		words[i] = item.PriceID
		if item.Quantity != 1 {
			words[i] += ":" + strconv.FormatInt(item.Quantity, 10)
		}
	}
	return Items(strings.Join(words, " "))
}

// List returns each item of a list that ParseItems or the schema has checked.
func (items Items) List() (list []Item) {
	for word := range strings.FieldsSeq(string(items)) {
		item := Item{Quantity: 1}
		id, quantity, hasQuantity := strings.Cut(word, ":")
		item.PriceID = id
		if hasQuantity {
			item.Quantity, _ = strconv.ParseInt(quantity, 10, 64)
		}
		list = append(list, item)
	}
	return list
}

// Find returns the item that has a price.
func (items Items) Find(priceID string) (Item, bool) {
	for _, item := range items.List() {
		if item.PriceID == priceID {
			return item, true
		}
	}
	return Item{}, false
}

// With adds an item, or gives it its new quantity.
func (items Items) With(item Item) Items {
	return joinItems(append(items.Without(item.PriceID).List(), item))
}

// Without takes a price out.
func (items Items) Without(priceID string) Items {
	return joinItems(slices.DeleteFunc(items.List(), func(item Item) bool { return item.PriceID == priceID }))
}

// withEdits does to items what was done between before and after, item by item.
func (items Items) withEdits(before, after Items) Items {
	if items == before {
		return after
	}
	for _, item := range before.List() {
		if _, stays := after.Find(item.PriceID); !stays {
			items = items.Without(item.PriceID)
		}
	}
	for _, item := range after.List() {
		if was, _ := before.Find(item.PriceID); was != item {
			items = items.With(item)
		}
	}
	return items
}
