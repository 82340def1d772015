package stripesim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"path"
	"slices"
)

const eventLifetime = 30 * day

// event is a change to a subscription, with a copy from each side of it.
type event struct {
	header
	kind          string
	before, after *subscription
	request, key  string
}

func (e *event) id() string { return e.idWith("evt_") }

// change runs do, and makes an event if the subscription looks different afterwards. The cause is nil unless the
// change came through the API. It returns a copy of the subscription as do left it.
func (s *Sim) change(sub *subscription, cause *call, do func()) *subscription {
	before := *sub
	do()
	after := *sub
	if after.periodEnd != before.periodEnd {
		s.awaitPeriodEnd(sub)
	}
	v := view{now: s.now.Unix()}
	if bytes.Equal(before.render(nil, v), after.render(nil, v)) {
		return &after
	}
	e := &event{header: s.billing.events.next(s), kind: "customer.subscription.updated", before: &before, after: &after}
	if after.ended() && !before.ended() {
		e.kind = "customer.subscription.deleted"
		e.before = nil
	}
	if cause != nil {
		e.request = s.requestID(cause)
		e.key = cause.Key
	}
	s.billing.events.add(e)
	return &after
}

func (s *Sim) listEvents(c *call) result {
	types := c.list("types")
	if c.Params.Has("type") && len(types) > 0 {
		return invalid("", "", "You may only specify one of these parameters: type, types.").result()
	}
	events := &s.billing.events
	kept := timeline[*event]{sorted: events.between(s.now.Add(-eventLifetime).Unix(), math.MaxInt64)}
	return list(c, events, &kept, func(e *event) bool {
		if c.Params.Has("type") {
			matches, _ := path.Match(c.Params.Get("type"), e.kind) // a bad pattern matches nothing
			return matches
		}
		return len(types) == 0 || slices.Contains(types, e.kind)
	})
}

func (e *event) render(b []byte, v view) []byte {
	then := view{live: v.live, now: e.created}
	after := e.after.render(nil, then)
	var previous string
	if e.before != nil {
		previous = `, "previous_attributes": ` + string(formerValues(e.before.render(nil, then), after))
	}
	return fmt.Appendf(b, `{
  "id": "%s", "object": "event", "api_version": "2023-10-16", "created": %d, "data": {"object": %s%s},
  "livemode": %t, "pending_webhooks": 0, "request": {"id": %s, "idempotency_key": %s}, "type": "%s"
}`, e.id(), e.created, after, previous, v.live, text(e.request), text(e.key), e.kind)
}

// formerValues is the part of before that differs from after. It descends into objects, where a new key was null,
// and gives an array whole.
func formerValues(before, after json.RawMessage) json.RawMessage {
	var was, is map[string]json.RawMessage
	if json.Unmarshal(before, &was) != nil || json.Unmarshal(after, &is) != nil || was == nil || is == nil {
		return before
	}
	former := map[string]json.RawMessage{}
	for key := range is {
		if was[key] == nil {
			former[key] = json.RawMessage("null")
		}
	}
	for key, value := range was {
		if !bytes.Equal(value, is[key]) {
			former[key] = formerValues(value, is[key])
		}
	}
	encoded, _ := json.Marshal(former) // its values have just been decoded
	return encoded
}
