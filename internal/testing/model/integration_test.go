//go:build integration

package model

const defaultSeeds = coveringSeeds
