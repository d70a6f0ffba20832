//go:build !race

package model

const defaultSeeds = coveringSeeds
