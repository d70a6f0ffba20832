// Package consumers runs the shortest consumer of each type as a process.
package consumers
