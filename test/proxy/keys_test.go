package proxy_test

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

func TestAKeyTripsAloneWhetherItComesByHeaderOrByTheAPI(t *testing.T) {
	t.Parallel()
	_, rpc := serveGRPC(t)
	own := lab.FreeAddr(t)
	s := start(t, inARow(2), "--route", "pay="+serve(t, misbehave(nil)).URL+",key-header=x-tenant",
		"--route", "rpc=http://"+rpc+",breaker=pay,key-header=X-Tenant,listen="+own)
	client := connect(t, own)
	// rejected reports how many of the three ways reject a key.
	rejected := func(key string) (n int) {
		for _, is := range []bool{
			s.get("/pay/200", "X-Tenant", key).header.Get("Signalbox-Rejected") != "",
			unary(metadata.AppendToOutgoingContext(t.Context(), "x-tenant", key), client, codes.OK, "") != nil,
			s.ask(`{"breaker": "pay", "key": "`+key+`"}`).status != http.StatusCreated,
		} {
			if is {
				n++
			}
		}
		return n
	}
	long := strings.Repeat("k", 2000)
	for _, key := range []string{"a " + secret, long} {
		want(t, "the status", s.get("/pay/500", "X-Tenant", key).status, http.StatusInternalServerError)
		s.report(s.permit(`{"breaker": "pay", "key": "`+key+`"}`), failed)
	}
	for key, wanted := range map[string]int{"a " + secret: 3, "other": 0, "": 0, long: 0} {
		want(t, "the ways that reject "+key, rejected(key), wanted)
	}
	wantIn(t, s.api(http.MethodGet, "/v1/breakers/pay?key=a+"+secret, "").body, `"color":"Red"`)
	wantIn(t, s.api(http.MethodGet, "/v1/breakers/pay", "").body, `"color":"Green"`)
	lab.Eventually(t, func() error { // with no secret in the line, as start checks
		return lab.Equal("the key's trip being logged", strings.Contains(s.Output.String(), "key changed color"), true)
	})
}

func TestTheHelpersPassOnAKey(t *testing.T) {
	t.Parallel()
	s := start(t, inARow(1))
	for _, l := range languages {
		want(t, "the output", outputOf(t, l.launch(t, s.URL, "testdata/endings", "error", l.name+" é&+/")), "error\nRed\n")
	}
	wantIn(t, s.api(http.MethodGet, "/v1/breakers/pay", "").body, `"color":"Green"`)
}
