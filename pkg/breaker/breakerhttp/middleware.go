package breakerhttp

import (
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
)

// Middleware sends each request to a handler through a breaker.
//
// A status in the breaker's FailOn, a panic or a passed deadline is a failure,
// unless the client has gone or its request's body is at fault. A rejected request
// gets 503 with Retry-After, and a Picker's error gets 500.
//
// A call is timed, and holds a probe slot, until the handler sets its status. After
// a 2xx it is counted when the handler returns, so a stream that panics or stalls
// is a failure.
func Middleware(pick Picker) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch b, err := pick(r); {
			case err != nil:
				http.Error(w, http.StatusText(http.StatusInternalServerError), http.StatusInternalServerError)
			case b == nil:
				next.ServeHTTP(w, r)
			default:
				serve(b, next, w, r)
			}
		})
	}
}

// A handler may not use its ResponseWriter once it has returned, so ours are reused.
var writers = sync.Pool{New: func() any { return new(writer) }}

// incoming is a request with a watched body, in one allocation.
type incoming struct {
	request http.Request
	upload  upload
}

func serve(b *breaker.Breaker, next http.Handler, w http.ResponseWriter, r *http.Request) {
	permit, err := b.Allow(r.Context())
	if err != nil {
		reject(w, err)
		return
	}
	watched, serving := writers.Get().(*writer), r
	watched.ResponseWriter, watched.breaker, watched.ctx, watched.permit = w, b, r.Context(), adapter.Move(&permit)
	if adapter.HasDeadline(watched.ctx) {
		watched.pace.Start(b)
	}
	if marked, changed := watched.permit.Context(); changed {
		serving = r.WithContext(marked)
	}
	if r.Body != nil && r.Body != http.NoBody {
		in := &incoming{request: *serving}
		in.upload.watch(&in.request, b)
		serving, watched.received = &in.request, &in.upload
	}
	returned := false
	defer func() {
		if !returned {
			watched.endInPanic()
		}
		if serving != r { // for outer middleware, and for the server, which removes a form's files
			r.Pattern, r.Form, r.PostForm, r.MultipartForm = serving.Pattern, serving.Form, serving.PostForm, serving.MultipartForm
		}
		*watched = writer{}
		writers.Put(watched)
	}()
	next.ServeHTTP(watched, serving)
	returned = true
	watched.endInReturn()
}

// reject gives no detail: a lock's reason is for the service's owners.
func reject(w http.ResponseWriter, err error) {
	var open *breaker.OpenError
	if errors.As(err, &open) {
		seconds := max(1, (open.RetryAfter()+time.Second-1)/time.Second)
		w.Header().Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
	}
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}
