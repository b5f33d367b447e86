package breakerprom_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerprom"
)

func ExampleNewCollector() {
	client, err := breaker.New(breaker.WithRedisURL(""))
	if err != nil {
		log.Fatal(err)
	}
	registry := prometheus.NewRegistry()

	registry.MustRegister(breakerprom.NewCollector(client))

	if _, err := client.Breaker(context.Background(), "shop/payments"); err != nil {
		log.Fatal(err)
	}
	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		fmt.Println(family.GetName())
	}
	// Output:
	// signalbox_client_admitted_percent
	// signalbox_client_alone
	// signalbox_client_calls_total
	// signalbox_client_color
	// signalbox_client_rejections_total
}
