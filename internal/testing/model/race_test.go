//go:build race

package model

// The race detector makes a seed about five times slower, and the plain run checks the coverage.
const defaultSeeds = coveringSeeds / 3
