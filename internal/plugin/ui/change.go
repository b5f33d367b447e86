package ui

import (
	"context"
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

// maxChangeBytes is several times the longest change that could be accepted.
const maxChangeBytes = 16 << 10

// Change is a lock, an unlock or a reset that the user has asked for.
type Change struct {
	Namespace string `json:"-"`
	Name      string `json:"-"`
	// UID is that of the breaker that the user was looking at.
	UID  types.UID `json:"uid"`
	Verb string    `json:"verb"`
	// Color, Reason and For are the flags of lock. For is nil for a lock with no end.
	Color  string  `json:"color"`
	Reason string  `json:"reason"`
	For    *string `json:"for"`
	// DryRun asks only whether the change would be accepted, and with what caution.
	DryRun bool `json:"dryRun"`
}

// Outcome is what the command would have printed.
type Outcome struct {
	Result   string   `json:"result"`
	Cautions []string `json:"cautions,omitempty"`
}

// Changer carries out a change, and waits for the operator to confirm it.
type Changer func(context.Context, Change) (Outcome, error)

func (s *Server) change(w http.ResponseWriter, r *http.Request) {
	change := Change{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxChangeBytes))
	body.DisallowUnknownFields()
	if err := body.Decode(&change); err != nil {
		reply(w, http.StatusBadRequest, refusal{"reading the change: " + err.Error()})
		return
	}
	outcome, err := s.Change(r.Context(), change)
	if err != nil {
		reply(w, http.StatusUnprocessableEntity, refusal{report.Clean(err.Error())})
		return
	}
	reply(w, http.StatusOK, outcome)
}
