// Package testing holds what only tests use: real servers, fakes, and the tests of the whole.
package testing
