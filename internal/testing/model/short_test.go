//go:build !integration

package model

// A short form keeps the unit tests quick. The run with the integration tag checks the coverage.
const defaultSeeds = coveringSeeds / 6
