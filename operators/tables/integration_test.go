//go:build integration

package tables_test

const allTransfers = 1_000_000
