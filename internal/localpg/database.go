package localpg

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lib/pq"
)

// CreateDatabase creates a database under a new name, and returns the name.
// It is a copy of template, or empty if template is "". A copy serves as a
// backup, and a copy of that as its restore.
//
// PostgreSQL copies only a database that nobody is using, so the template's
// sessions are ended first. To back up beneath a live client, use pg_dump or a
// Replica.
func (s *Server) CreateDatabase(ctx context.Context, template string) (string, error) {
	template = cmp.Or(template, "template0")
	const disconnect = `
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = $1 AND backend_type = 'client backend' AND pid <> pg_backend_pid()`
	if _, err := s.admin.ExecContext(ctx, disconnect, template); err != nil {
		return "", fmt.Errorf("disconnect from %s: %w", template, err)
	}
	name := "db_" + randomName()
	create := "CREATE DATABASE " + name + " TEMPLATE " + pq.QuoteIdentifier(template)
	if _, err := s.admin.ExecContext(ctx, create); err != nil {
		return "", fmt.Errorf("copy database %s: %w", template, err)
	}
	return name, nil
}

// DropDatabase deletes a database, if it exists, and ends its sessions.
func (s *Server) DropDatabase(ctx context.Context, name string) error {
	drop := "DROP DATABASE IF EXISTS " + pq.QuoteIdentifier(name) + " WITH (FORCE)"
	if _, err := s.admin.ExecContext(ctx, drop); err != nil {
		return fmt.Errorf("drop database %s: %w", name, err)
	}
	return nil
}
