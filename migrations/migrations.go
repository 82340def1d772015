// Package migrations embeds the ledger's schema. Migrations only go forward, and a released one is never edited.
package migrations

import "embed"

// Files holds the migrations, in goose's format.
//
//go:embed *.sql
var Files embed.FS

// Version is the number of the last migration.
const Version = 7
