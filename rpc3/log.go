package rpc3

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/peer"
)

// Remotes can cause log lines, so there is a budget for them.
const (
	logRate  = 20 // lines a second
	logBurst = 200
)

// A limitedLog counts the lines that are over its budget, and logs the count.
type limitedLog struct {
	logger  *slog.Logger
	budget  *rate.Limiter
	skipped atomic.Int64
}

func newLimitedLog(logger *slog.Logger) *limitedLog {
	return &limitedLog{logger: logger, budget: rate.NewLimiter(logRate, logBurst)}
}

func (l *limitedLog) allow() bool {
	if l.budget.Allow() {
		return true
	}
	if l.skipped.Add(1) == 1 {
		time.AfterFunc(time.Second, func() {
			l.logger.Warn("farcall: too many errors to log each", "skipped", l.skipped.Swap(0))
		})
	}
	return false
}

func (l *limitedLog) write(level slog.Level, msg string, conn *peer.Conn, args ...any) {
	if conn != nil {
		args = append(args, "remote", conn.String())
	}
	l.logger.Log(context.Background(), level, msg, args...)
}

func (l *limitedLog) warn(msg string, conn *peer.Conn, args ...any) {
	if l.allow() {
		l.write(slog.LevelWarn, msg, conn, args...)
	}
}

// panicked must be called from the deferred function that recovered v.
func (l *limitedLog) panicked(what string, conn *peer.Conn, v any) {
	if l.allow() {
		l.write(slog.LevelError, "farcall: panic", conn, "in", what, "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
	}
}

// protect runs user code that has nobody to return an error to.
func (r *RPC) protect(what string, fn func()) {
	defer func() {
		if v := recover(); v != nil {
			r.log.panicked(what, nil, v)
		}
	}()
	fn()
}
