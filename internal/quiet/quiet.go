// Package quiet silences pion, which would otherwise let any remote write to
// the process's standard error.
package quiet

import "github.com/pion/logging"

// Logger is a pion logger, and a factory of them, that discards everything.
type Logger struct{}

//revive:disable:exported The methods are pion's logging.LoggerFactory and logging.LeveledLogger.

func (l Logger) NewLogger(string) logging.LeveledLogger { return l }

func (Logger) Trace(string)          {}
func (Logger) Tracef(string, ...any) {}
func (Logger) Debug(string)          {}
func (Logger) Debugf(string, ...any) {}
func (Logger) Info(string)           {}
func (Logger) Infof(string, ...any)  {}
func (Logger) Warn(string)           {}
func (Logger) Warnf(string, ...any)  {}
func (Logger) Error(string)          {}
func (Logger) Errorf(string, ...any) {}
