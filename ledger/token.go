package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
)

// Scope is something that a token allows. None includes another.
type Scope string

// The scopes.
const (
	ScopeRead   Scope = "read"
	ScopeWrite  Scope = "write"
	ScopeUsage  Scope = "usage"
	ScopeRefund Scope = "refund"
)

// Scopes lists them all.
var Scopes = []Scope{ScopeRead, ScopeWrite, ScopeUsage, ScopeRefund}

// Token is what the ledger knows of a token for the API. Of its secret it keeps only a hash.
type Token struct {
	Name      string         `db:"name"       json:"name"`
	Scopes    pq.StringArray `db:"scopes"     json:"scopes"`
	CreatedAt time.Time      `db:"created_at" json:"created_at"`
	CreatedBy string         `db:"created_by" json:"created_by"`
	RevokedAt *time.Time     `db:"revoked_at" json:"revoked_at,omitempty"`
	RevokedBy string         `db:"revoked_by" json:"revoked_by,omitempty"`
}

const tokenColumns = `name, scopes, created_at, created_by, revoked_at, coalesce(revoked_by, '') AS revoked_by`

// Allows reports whether the token has a scope.
func (t *Token) Allows(scope Scope) bool { return slices.Contains(t.Scopes, string(scope)) }

const tokenPrefix = "biller_"

var (
	tokenName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)
	tokenSecret = regexp.MustCompile(`^` + tokenPrefix + `[A-Z2-7]{26,64}$`)
)

// hashOfToken needs no salt and no slow hash, since a secret has 128 random bits.
func hashOfToken(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// checkTokenName does not quote the name, which may be a secret that was pasted by mistake.
func checkTokenName(name string) error {
	if !tokenName.MatchString(name) || tokenSecret.MatchString(name) {
		return billing.Refuse("give the token's name, such as shop: up to 64 letters, digits and . _ @ -")
	}
	return nil
}

// CreateToken makes a token and returns its secret, which cannot be had again. A dry run returns none.
func (l *Ledger) CreateToken(ctx context.Context, name string, scopes []Scope, dryRun bool) (string, error) {
	if err := checkTokenName(name); err != nil {
		return "", err
	}
	taken := billing.Refuse("there is a token %q already: choose another name, or revoke that one", name)
	if dryRun {
		tokens, err := l.Tokens(ctx)
		if slices.ContainsFunc(tokens, func(t Token) bool { return t.Name == name && t.RevokedAt == nil }) {
			return "", taken
		}
		return "", err
	}
	secret := tokenPrefix + rand.Text()
	scopes = slices.Compact(slices.Sorted(slices.Values(scopes)))
	err := l.writeIdempotent(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			INSERT INTO tokens (hash, name, scopes, created_at, created_by)
			VALUES ($1, $2, $3, biller_now(), $4)
			ON CONFLICT (hash) DO NOTHING`, hashOfToken(secret), name, pq.Array(scopes), l.Author)
		return err
	})
	if sqlState(err) == "23505" {
		return "", taken
	} else if err != nil {
		return "", err
	}
	return secret, nil
}

// RevokeToken ends the token that has a name, and returns it. It is safe to repeat. A dry run returns it as it is.
func (l *Ledger) RevokeToken(ctx context.Context, name string, dryRun bool) (token Token, err error) {
	if err := checkTokenName(name); err != nil {
		return token, err
	}
	read := func(tx *sqlx.Tx) error {
		return tx.Get(&token, `
			SELECT `+tokenColumns+` FROM tokens WHERE name = $1 ORDER BY revoked_at DESC NULLS FIRST LIMIT 1`, name)
	}
	revoke := func(tx *sqlx.Tx) error {
		_, err := tx.Exec(`
			UPDATE tokens SET revoked_at = biller_now(), revoked_by = $2
			WHERE name = $1 AND revoked_at IS NULL`, name, l.Author)
		if err != nil {
			return err
		}
		return read(tx)
	}
	if dryRun {
		err = l.Read(ctx, read)
	} else {
		err = l.writeIdempotent(ctx, revoke)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return token, billing.Refuse("there is no token %q: `biller token list` gives their names", name)
	}
	return token, err
}

// revokeAllBut revokes the other live tokens, and returns their names. A name that is mistyped revokes nothing.
func (l *Ledger) revokeAllBut(tx *sqlx.Tx, kept []string) (revoked []string, err error) {
	var live []string
	if err := tx.Select(&live, `SELECT name FROM tokens WHERE revoked_at IS NULL ORDER BY name`); err != nil {
		return nil, err
	}
	for _, name := range kept {
		if err := checkTokenName(name); err != nil {
			return nil, err
		}
		if !slices.Contains(live, name) {
			return nil, billing.Refuse("there is no live token %q to keep: `biller token list` gives their names", name)
		}
	}
	revoked = slices.DeleteFunc(live, func(name string) bool { return slices.Contains(kept, name) })
	_, err = tx.Exec(`
		UPDATE tokens SET revoked_at = biller_now(), revoked_by = $2
		WHERE name = ANY ($1) AND revoked_at IS NULL`, pq.StringArray(revoked), l.Author)
	return revoked, err
}

// Tokens lists them by name, with those that are revoked.
func (l *Ledger) Tokens(ctx context.Context) ([]Token, error) {
	tokens := []Token{}
	err := l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&tokens, `SELECT `+tokenColumns+` FROM tokens ORDER BY name, created_at`)
	})
	return tokens, err
}

// ErrNoSuchToken means that a secret is no token's, or that its token is revoked.
var ErrNoSuchToken = errors.New("the token is missing, unknown or revoked")

// Authenticate returns the token that has a secret. Nothing is cached, so a revocation counts at once.
func (l *Ledger) Authenticate(ctx context.Context, secret string) (token Token, err error) {
	if !tokenSecret.MatchString(secret) {
		return token, ErrNoSuchToken
	}
	var row struct {
		Token
		Hash string `db:"hash"`
	}
	hash := hashOfToken(secret)
	err = l.ReadRow(ctx, &row, `SELECT hash, name, scopes FROM tokens WHERE hash = $1 AND revoked_at IS NULL`, hash)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return token, ErrNoSuchToken
	case err == nil && row.Hash != hash:
		return token, ErrWrongRow
	}
	return row.Token, err
}
