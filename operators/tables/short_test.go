//go:build !integration

package tables_test

// A short form keeps the unit tests quick.
const allTransfers = 100_000
