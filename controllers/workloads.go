package controllers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// workloads lists the attached workloads, the worst first. It needs the color to be set.
func (w *statusWriter) workloads(seen *observation) {
	all := make(map[string]v1alpha1.Workload)
	for _, p := range seen.fleet.pods {
		workload := all[p.workload]
		workload.Namespace, workload.Name, _ = strings.Cut(p.workload, "/")
		if workload.Clients++; w.Color != v1alpha1.ColorGreen || p.isolated && seen.lock == nil {
			workload.Rejecting++
		}
		all[p.workload] = workload
	}
	for name, pods := range seen.keys.shown.Isolated {
		// The pods that reject calls of some keys may be among those counted above.
		if workload, attached := all[name]; attached && seen.lock == nil {
			workload.Rejecting = max(workload.Rejecting, min(pods, workload.Clients))
			all[name] = workload
		}
	}
	sorted := slices.SortedFunc(maps.Values(all), func(a, b v1alpha1.Workload) int {
		return cmp.Or(cmp.Compare(b.Rejecting*a.Clients, a.Rejecting*b.Clients), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	w.Workloads, w.WorkloadsTotal = capped(sorted, v1alpha1.MaxWorkloads)
}
