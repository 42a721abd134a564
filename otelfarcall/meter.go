package otelfarcall

import (
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A meter makes instruments, and keeps their errors for start.
type meter struct {
	metric.Meter
	common   []attribute.KeyValue
	observed []metric.Observable
	err      error
}

func newMeter(cfg Config) *meter {
	return &meter{Meter: cfg.MeterProvider.Meter(scope), common: cfg.Attributes}
}

// with returns the attributes of one series.
func (m *meter) with(attrs ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(slices.Concat(m.common, attrs)...))
}

// under returns a meter whose series all have more attributes. It makes no observed instruments.
func (m *meter) under(attrs ...attribute.KeyValue) *meter {
	return &meter{Meter: m.Meter, common: slices.Concat(m.common, attrs)}
}

func (m *meter) check(err error) { m.err = errors.Join(m.err, err) }

func (m *meter) add(instrument metric.Observable, err error) {
	m.check(err)
	m.observed = append(m.observed, instrument)
}

// total makes a count that only grows.
func (m *meter) total(name, unit, description string) metric.Int64Observable {
	instrument, err := m.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	m.add(instrument, err)
	return instrument
}

// amount makes a sum of fractions that only grows.
func (m *meter) amount(name, unit, description string) metric.Float64Observable {
	instrument, err := m.Float64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	m.add(instrument, err)
	return instrument
}

// level makes a count that rises and falls.
func (m *meter) level(name, unit, description string) metric.Int64Observable {
	instrument, err := m.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	m.add(instrument, err)
	return instrument
}

func (m *meter) gauge(name, unit, description string) metric.Float64Observable {
	instrument, err := m.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	m.add(instrument, err)
	return instrument
}

// start has each collection call observe, unless an instrument could not be made.
func (m *meter) start(observe metric.Callback) (stop func() error, err error) {
	if m.err != nil {
		return nil, fmt.Errorf("otelfarcall: %w", m.err)
	}
	registration, err := m.RegisterCallback(observe, m.observed...)
	if err != nil {
		return nil, fmt.Errorf("otelfarcall: %w", err)
	}
	return registration.Unregister, nil
}
