// Package size holds what the packages that limit a message's size share.
package size

import "errors"

// ErrTooLarge is one error, whether encoding or sending met the limit first.
var ErrTooLarge = errors.New("message too large")
