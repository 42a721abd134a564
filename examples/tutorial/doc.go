// Package tutorial has no code of its own. Its test follows docs/tutorial.md in
// an empty directory, and checks that each step does what the page says.
package tutorial
