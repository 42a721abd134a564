package cmdline

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Int returns a flag's value that sets *p to a whole number from low to high.
func Int(p *int, low, high int) flag.Value {
	return checked[int]{p, low, high, strconv.Atoi, fmt.Sprintf("a whole number from %d to %d", low, high)}
}

// Duration is like [Int], for a duration.
func Duration(p *time.Duration, low, high time.Duration) flag.Value {
	return checked[time.Duration]{p, low, high, time.ParseDuration, fmt.Sprintf("a duration such as 250ms, from %v to %v", low, high)}
}

// Fraction is like [Int], for a number from 0 to 1 or a percentage.
func Fraction(p *float64) flag.Value {
	parse := func(text string) (float64, error) {
		number, percent := strings.CutSuffix(text, "%")
		v, err := strconv.ParseFloat(number, 64)
		if percent {
			v /= 100
		}
		return v, err
	}
	return checked[float64]{p, 0, 1, parse, "a fraction such as 0.05, or a percentage such as 5%"}
}

// A checked is a flag's value that lies in a range.
type checked[T int | float64 | ~int64] struct {
	value     *T
	low, high T
	parse     func(string) (T, error)
	want      string
}

func (c checked[T]) String() string {
	if c.value == nil { // package flag asks a zero one
		return ""
	}
	return fmt.Sprint(*c.value)
}

func (c checked[T]) Set(text string) error {
	v, err := c.parse(text)
	if inRange := v >= c.low && v <= c.high; err != nil || !inRange { // NaN is in no range
		return errors.New("want " + c.want)
	}
	*c.value = v
	return nil
}
