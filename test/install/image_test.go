package install

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// image is what "make image" built.
type image struct {
	name string
	// entrypoint is the path of its program, unpacked.
	entrypoint string
}

// buildImage builds the image, unpacks it, and checks what a kubelet would need of it.
func buildImage(t *testing.T) *image {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "image.tar")
	run(t, []string{"MAKEFLAGS="}, "make", "-C", lab.Path(), "image", "IMAGE=signalbox", "IMAGE_ARCHIVE="+path)
	archive := untar(t, strings.NewReader(readFile(t, path)))

	var manifests []struct {
		Config           string
		RepoTags, Layers []string
	}
	lab.Must(t, json.Unmarshal(archive["manifest.json"].content, &manifests))
	manifest := manifests[0]
	var document struct {
		Config struct {
			User       string
			Entrypoint []string
		}
	}
	lab.Must(t, json.Unmarshal(archive[manifest.Config].content, &document))
	config := document.Config
	user, _, _ := strings.Cut(config.User, ":")
	if uid, err := strconv.Atoi(user); err != nil || uid == 0 {
		t.Fatalf("a kubelet would refuse the user %q under runAsNonRoot", config.User)
	}

	lab.Must(t, lab.Equal("the number of layers", len(manifest.Layers), 1))
	layer, err := gzip.NewReader(bytes.NewReader(archive[manifest.Layers[0]].content))
	lab.Must(t, err)
	files := untar(t, layer)
	roots := files["etc/ssl/certs/ca-certificates.crt"]
	if !x509.NewCertPool().AppendCertsFromPEM(roots.content) || roots.mode&0o004 == 0 {
		t.Fatal("the image has no CA certificates that its user can read")
	}
	i := &image{manifest.RepoTags[0], filepath.Join(dir, config.Entrypoint[0])}
	_, version, _ := strings.Cut(i.name, ":")
	for _, name := range []string{strings.TrimPrefix(config.Entrypoint[0], "/"), "signalbox-proxy"} {
		program, path := files[name], filepath.Join(dir, name)
		lab.Must(t, lab.Equal("what the image's user may do with "+name, program.mode&0o007, 0o005))
		binary, err := elf.NewFile(bytes.NewReader(program.content))
		lab.Must(t, err)
		if binary.Section(".interp") != nil {
			t.Fatalf("%s needs a dynamic loader, and the image has none", name)
		}
		// A copy made by this process could still be open in a child that another
		// test is starting, and would then not run.
		run(t, nil, "install", "-m", "700", writeFile(t, path+".unpacked", string(program.content)), path)
		lab.Must(t, lab.Equal("--version", run(t, nil, path, "--version"), name+" "+version+"\n"))
	}
	return i
}

type file struct {
	mode    os.FileMode
	content []byte
}

func untar(t *testing.T, from io.Reader) map[string]file {
	t.Helper()
	files := make(map[string]file)
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		lab.Must(t, err)
		content := make([]byte, header.Size)
		_, err = io.ReadFull(archive, content)
		lab.Must(t, err)
		files[header.Name] = file{header.FileInfo().Mode(), content}
	}
}
