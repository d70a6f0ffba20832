// Package release tests the module as a whole: its layers, what it has promised, and the ways in which it reaches users.
package release
