// Package ui is the live page of "kubectl signalbox ui": its files, which are in
// web/, and the JSON that they ask for. The page only draws. Sorting, searching
// and the words for a breaker are done here and in package report.
//
// The package imports report and the API types, and never contacts the API
// server. Package plugin fills its Board and carries out its changes.
package ui

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"strconv"
)

//go:embed web
var web embed.FS

// Server is what the page is served from.
type Server struct {
	// Token is what a request for anything but the page's own files must bring.
	Token  string
	Board  *Board
	Change Changer
}

// Handler returns the page and its API.
func (s *Server) Handler() http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/breakers", s.list)
	api.HandleFunc("GET /api/breakers/{namespace}/{name}", s.show)
	api.HandleFunc("POST /api/breakers/{namespace}/{name}", s.change)

	files, _ := fs.Sub(web, "web") // it fails only on a malformed name
	mux := http.NewServeMux()
	mux.Handle("/api/", requireToken(s.Token, api))
	mux.Handle("/", http.FileServerFS(files))
	return onlyOwnPage(mux)
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	page, _ := strconv.Atoi(r.FormValue("page")) // anything else means the first
	reply(w, http.StatusOK, s.Board.list(query{search: r.FormValue("search"), color: r.FormValue("color"), page: page}))
}

func (s *Server) show(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, s.Board.show(r.PathValue("namespace")+"/"+r.PathValue("name")))
}

func reply(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document) // it fails only if the browser has gone
}

// refusal is the body of every reply that is not 200.
type refusal struct {
	Error string `json:"error"`
}
