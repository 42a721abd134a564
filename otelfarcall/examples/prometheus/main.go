// Prometheus runs a small game on loopback, and serves its metrics for Prometheus to scrape.
//
//	go run ./examples/prometheus
//	curl http://127.0.0.1:9464/metrics
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/farcall/farcall/otelfarcall"
)

func main() {
	addr := flag.String("listen", "127.0.0.1:9464", "where to serve /metrics")
	duration := flag.Duration("duration", 10*time.Minute, "how long to run")
	flag.Parse()

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Metrics are at http://%s/metrics\n", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	time.AfterFunc(*duration, stop)
	if err := run(ctx, listener); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, listener net.Listener) error {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return err
	}
	cfg := otelfarcall.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))}

	g, err := newGame()
	if err != nil {
		return err
	}
	stopCalls, err := otelfarcall.Instrument(g.server.rpc, cfg)
	if err != nil {
		return err
	}
	stopWorld, err := otelfarcall.InstrumentWorld(g.server.world, cfg)
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	go func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Print(err)
		}
	}()

	return errors.Join(g.play(ctx), web.Close(), stopWorld(), stopCalls())
}
