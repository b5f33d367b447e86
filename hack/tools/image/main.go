// Command image wraps the operator and the proxy in a container image, with no Docker
// engine and no base image. The same programs always give the same image.
//
// It imports go-containerregistry and Go's copy of the public CA certificates,
// and nothing of Signalbox.
package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func main() {
	programs := flag.String("programs", "", "directory of signalbox and signalbox-proxy, built for Linux with no cgo")
	arch := flag.String("arch", "amd64", "the programs' GOARCH")
	tag := flag.String("tag", "", "the image's name and tag")
	archive := flag.String("archive", "", "file to write the image to, as docker save would")
	push := flag.Bool("push", false, "push the image to its registry, with Docker's or Podman's login")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*programs, *arch, *tag, *archive, *push); err != nil {
		log.Fatal("image: ", err)
	}
}

func run(programs, arch, tag, archive string, push bool) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	image, err := build(programs, arch, ref.TagStr())
	if err != nil {
		return err
	}
	if !push {
		return tarball.WriteToFile(archive, ref, image)
	}
	// A name with no registry in it would go to a public one.
	if _, err := name.NewTag(tag, name.StrictValidation); err != nil {
		return fmt.Errorf("%s names no registry to push to; set IMAGE=$REGISTRY/signalbox", tag)
	}
	return remote.Write(ref, image, remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

func build(programs, arch, version string) (v1.Image, error) {
	files, err := filesystem(programs)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	scratch := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(scratch, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/signalbox"},
			// A number, so that a kubelet can check runAsNonRoot.
			User: "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "signalbox",
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// filesystem returns the image's files as a tar archive.
func filesystem(programs string) ([]byte, error) {
	operator, err := os.ReadFile(filepath.Join(programs, "signalbox"))
	if err != nil {
		return nil, err
	}
	proxy, err := os.ReadFile(filepath.Join(programs, "signalbox-proxy"))
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	add := func(path string, mode int64, content []byte) error {
		if err := w.WriteHeader(&tar.Header{Name: path, Mode: mode, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := w.Write(content)
		return err
	}
	err = errors.Join(
		add("etc/", 0o755, nil), add("etc/ssl/", 0o755, nil), add("etc/ssl/certs/", 0o755, nil),
		add("etc/ssl/certs/ca-certificates.crt", 0o644, publicCAs()),
		add("signalbox", 0o755, operator), add("signalbox-proxy", 0o755, proxy),
		w.Close(),
	)
	return archive.Bytes(), err
}

// publicCAs lets rediss:// reach a managed Redis, and the proxy its upstreams. A CA
// that is trusted only in part is left out, since a PEM file cannot say so.
func publicCAs() (file []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}
