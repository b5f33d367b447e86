package controllers

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const readPasswordEvery = 5 * time.Second

// GeneratedPassword is the bundled Redis's own password, in a Secret that the
// operator creates if it is missing. The chart cannot make it, as it would differ
// at each render.
type GeneratedPassword struct {
	Secret client.ObjectKey
	Key    string

	mu       sync.Mutex
	password string
	err      error
}

// Get returns the password last read.
func (g *GeneratedPassword) Get() (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.password != "" {
		return g.password, nil
	}
	return "", fmt.Errorf("no password from the Secret %s: %v", g.Secret, g.err) //nolint:errorlint // it must not pass for a fault of Redis
}

// refresh reads the Secret. A failure leaves the password as it was.
func (g *GeneratedPassword) refresh(ctx context.Context, reader client.Reader, writer client.Writer) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var secret corev1.Secret
	err := reader.Get(ctx, g.Secret, &secret)
	if apierrors.IsNotFound(err) {
		// Without force, an apply fails if someone else has set the key meanwhile.
		secret.Data = map[string][]byte{g.Key: []byte(rand.Text())}
		err = writer.Apply(ctx, corev1apply.Secret(g.Secret.Name, g.Secret.Namespace).
			WithLabels(map[string]string{managedByLabel: managerName}).WithType(corev1.SecretTypeOpaque).WithData(secret.Data),
			client.FieldOwner(managerName))
	}
	password := strings.TrimRight(string(secret.Data[g.Key]), "\r\n")
	if err == nil && password == "" {
		err = fmt.Errorf("its key %q is missing or empty", g.Key)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err = err; err == nil {
		g.password = password
	}
}
