module github.com/sluice/sluice/benchmarks/peers

go 1.26.0

require github.com/goccy/go-json v0.12.0
