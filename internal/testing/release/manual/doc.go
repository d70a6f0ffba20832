// Package manual runs the manual's Go and SQL snippets against real servers. Each Go snippet stands in a test, word for word.
package manual
