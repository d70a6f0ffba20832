// Package jobfiles holds the tests that try the example job files on their samples, and run them on real servers.
package jobfiles
