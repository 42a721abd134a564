package rpc3

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Remotes can cause log lines, so there is a budget for each connection's, and
// one for all that a single connection cannot use up.
const (
	logRate   = 20 // lines a second
	logBurst  = 200
	logShares = 5
)

func newLogBudget(shares int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(shares*logRate), shares*logBurst)
}

// A limitedLog counts the lines that are over its budget, and logs the count.
type limitedLog struct {
	logger  *slog.Logger
	budget  *rate.Limiter
	skipped atomic.Int64
}

func newLimitedLog(logger *slog.Logger) *limitedLog {
	return &limitedLog{logger: logger, budget: newLogBudget(logShares)}
}

// allow takes the session that caused the line, or nil, as do the rest.
func (l *limitedLog) allow(s *session) bool {
	if (s == nil || s.logBudget.Allow()) && l.budget.Allow() {
		return true
	}
	if l.skipped.Add(1) == 1 {
		time.AfterFunc(time.Second, func() {
			l.logger.Warn("farcall: too many errors to log each", "skipped", l.skipped.Swap(0))
		})
	}
	return false
}

func (l *limitedLog) write(level slog.Level, msg string, s *session, args ...any) {
	if s != nil {
		args = append(args, "remote", s.conn.String())
	}
	l.logger.Log(context.Background(), level, msg, args...)
}

func (l *limitedLog) warn(msg string, s *session, args ...any) {
	if l.allow(s) {
		l.write(slog.LevelWarn, msg, s, args...)
	}
}

// panicked must be called from the deferred function that recovered v.
func (l *limitedLog) panicked(what string, s *session, v any) {
	if l.allow(s) {
		l.write(slog.LevelError, "farcall: panic", s, "in", what, "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
	}
}

// protect runs user code that has nobody to return an error to.
func (r *RPC) protect(what string, s *session, fn func()) {
	defer func() {
		if v := recover(); v != nil {
			r.log.panicked(what, s, v)
		}
	}()
	fn()
}
