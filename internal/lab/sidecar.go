package lab

// Sidecar is a running signalbox-proxy.
type Sidecar struct {
	*Process
	// Addr is its listener's, and URL the same with "http://".
	Addr, URL string
}

// StartSidecar runs a build of the proxy in namespace default, and waits until it
// serves. With no redisURL it runs in memory. Under the race detector, a race ends it.
func StartSidecar(t T, program, redisURL string, env []string, args ...string) *Sidecar {
	t.Helper()
	s := &Sidecar{Addr: FreeAddr(t)}
	s.URL = "http://" + s.Addr
	env = append([]string{"GORACE=halt_on_error=1 atexit_sleep_ms=0", "SIGNALBOX_REDIS_URL=" + redisURL, "POD_NAMESPACE=default"}, env...)
	s.Process = Start(t, env, program, append([]string{"--listen", s.Addr}, args...)...)
	Eventually(t, func() error {
		_, err := Get(s.URL+"/_signalbox/healthz", "", nil)
		return err
	})
	return s
}
