// Package release tests the ways in which Sluice reaches its users: an archive, go install, and a module's import.
package release
