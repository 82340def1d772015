package stripesim

import (
	"fmt"
	"strconv"
)

const doneURLParam = "flow_data[after_completion][redirect][return_url]"

var portalParams = []string{
	"customer", "return_url", "flow_data[type]", "flow_data[after_completion][type]", doneURLParam,
}

// portalSession is a visit to the portal. Its ID is its position among the simulator's.
type portalSession struct{ customer, backURL, doneURL string }

func (s *Sim) createPortalSession(c *call) result {
	session := portalSession{c.param("customer"), c.param("return_url"), c.param(doneURLParam)}
	if session.customer == "" {
		return invalid("parameter_missing", "customer", "Missing required param: customer.").result()
	}
	if e := s.checkCustomer(session.customer); e != nil {
		return e.result()
	}
	if c.param("flow_data[type]") != "payment_method_update" || session.doneURL == "" {
		return invalid("", "flow_data", "The simulator has only payment_method_update, with a redirect.").result()
	}
	id := strconv.Itoa(len(s.portals))
	s.portals = append(s.portals, session)
	return ok(literal(fmt.Sprintf(`{"id": %s, "object": "billing_portal.session", "customer": %s, "url": %s}`,
		text("bps_"+id), text(session.customer), text("http://"+c.host+pagesPrefix+"portal/"+id))))
}

func (s *Sim) portalSession(id string) (session portalSession, found bool) {
	s.lock()
	defer s.mu.Unlock()
	position, err := strconv.Atoi(id)
	if err != nil || position < 0 || position >= len(s.portals) {
		return session, false
	}
	return s.portals[position], true
}
