// Package connector holds what Sluice's own connectors have in common beyond the public contracts.
package connector
