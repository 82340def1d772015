package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"biller/job"
	"biller/ledger"
	"biller/ledger/books"
)

// route is an operation, with who may call it and where it runs.
type route struct {
	id      string
	pattern string // as http.ServeMux takes it
	scope   ledger.Scope
	lane    *lane
	summary string
}

// call is one request that has passed the gate.
type call struct {
	*Server
	ledger *ledger.Ledger // on behalf of the token
	books  books.Books
}

func (c *call) zone() *time.Location { return c.Rules.BooksZone }

// because is the ledger that records a reason with what it does.
func (c *call) because(reason string) *ledger.Ledger { return c.ledger.As(c.ledger.Author, reason) }

func (c *call) job(reason string) (*job.Job, error) {
	j, err := c.NewJob(c.because(reason))
	if err != nil {
		return nil, c.misconfigured(err)
	}
	return j, nil
}

// reply is a JSON body.
type reply[Body any] struct{ Body Body }

func replyWith[Body any](body Body) *reply[Body] { return &reply[Body]{body} }

// add is the only way to register a route, so none can be without the gate.
func add[In, Out any](
	s *Server, api huma.API, r route, handle func(*call, context.Context, *In) (*Out, error),
	options ...func(*huma.Operation),
) {
	method, path, _ := strings.Cut(r.pattern, " ")
	op := huma.Operation{
		OperationID: r.id, Method: method, Path: path, Summary: r.summary,
		Security:     []map[string][]string{{tokenScheme: {string(r.scope)}}},
		MaxBodyBytes: maxBodyBytes,
		Middlewares:  huma.Middlewares{s.gate(&r)},
	}
	for _, option := range options {
		option(&op)
	}
	huma.Register(api, op, func(ctx context.Context, in *In) (out *Out, err error) {
		err = s.inLane(ctx, r.lane, func(ctx context.Context, c *call) (err error) {
			out, err = handle(c, ctx, in)
			return err
		})
		if err != nil {
			return nil, s.problemOf(err).withHeaders()
		}
		return out, nil
	})
}

// gate checks the token, the query and the room in the lane, before any of the body is read.
func (s *Server) gate(r *route) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		request, w := humago.Unwrap(ctx)
		w.Header().Set("Cache-Control", "no-store")
		token, problem := s.authenticate(request)
		badQuery := checkQuery(request.URL.RawQuery)
		switch {
		case problem != nil:
			problem.write(w)
		case !token.Allows(r.scope):
			newProblem(http.StatusForbidden, "forbidden", "this needs a token with the scope "+string(r.scope)).write(w)
		case badQuery != nil:
			badQuery.write(w)
		case !r.lane.admitted.tryTake():
			overloaded().write(w)
		default:
			defer r.lane.admitted.release()
			next(ctx)
		}
	}
}

func (s *Server) authenticate(r *http.Request) (ledger.Token, *Problem) {
	if !s.checking.tryTake() {
		return ledger.Token{}, overloaded()
	}
	defer s.checking.release()
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.lookups.timeout)
	defer cancel()
	token, err := s.tokens.check(ctx, strings.TrimSpace(secret))
	switch {
	case errors.Is(err, ledger.ErrNoSuchToken):
		return token, newProblem(http.StatusUnauthorized, "unauthorized", err.Error())
	case err != nil:
		return token, s.unavailable(err) // a stranger is told nothing of the cause
	}
	exchangeOf(ctx).author = token.Name
	return token, nil
}

// lookUpToken has a time of its own, since it serves several requests, of which any may give up.
func (s *Server) lookUpToken(secret string) (token ledger.Token, err error) {
	ctx, cancel := context.WithTimeout(s.working, s.lookups.timeout)
	defer cancel()
	err = job.Safely(func() (err error) {
		token, err = s.lookups.ledger.Authenticate(ctx, secret)
		return err
	})
	return token, err
}

// inLane waits for a turn, and runs work within the lane's time.
func (s *Server) inLane(ctx context.Context, l *lane, work func(context.Context, *call) error) error {
	if !l.running.take(ctx) {
		return overloaded()
	}
	defer l.running.release()
	if l.outlivesCaller {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	defer context.AfterFunc(s.working, cancel)()

	c := &call{Server: s, ledger: l.ledger.As(exchangeOf(ctx).author, "")}
	c.books = books.Of(c.ledger).Under(s.Rules)
	return job.Safely(func() error { return work(ctx, c) })
}

// serveUnknown asks for a token too, so that a stranger gets the same answer everywhere.
func (s *Server) serveUnknown(w http.ResponseWriter, r *http.Request) {
	_, problem := s.authenticate(r)
	if problem == nil {
		const text = "no route has this method and path: see /openapi.json, and percent-encode any slash in an ID"
		problem = newProblem(http.StatusNotFound, "not_found", text)
	}
	problem.write(w)
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	if !s.pages.tryTake() {
		overloaded().write(w)
		return
	}
	defer s.pages.release()
	ctx, cancel := context.WithTimeout(r.Context(), s.payments.timeout)
	defer cancel()
	defer context.AfterFunc(s.working, cancel)()
	http.MaxBytesHandler(s.Page, maxBodyBytes).ServeHTTP(w, r.WithContext(ctx))
}

// exchange is what the log says of a request.
type exchange struct {
	http.ResponseWriter
	status int
	author string
}

func (e *exchange) WriteHeader(status int) {
	e.status = status
	e.ResponseWriter.WriteHeader(status)
}

// Unwrap lets deadlines reach the connection.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

// logged logs each request by its route and never by its path, which can hold a link or a customer's own words.
func (s *Server) logged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		e := &exchange{ResponseWriter: w, status: http.StatusOK}
		r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e))
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(e, r)

		level := slog.LevelInfo
		if r.Method == http.MethodGet && e.status < http.StatusBadRequest {
			level = slog.LevelDebug
		}
		s.Log.Log(r.Context(), level, "request",
			"route", r.Pattern, "status", e.status, "author", e.author, "ms", time.Since(began).Milliseconds())
	})
}
