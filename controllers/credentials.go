package controllers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

const (
	// CredentialsSecret is the name of each namespace's Secret. RBAC lets the
	// operator list and watch Secrets only with a field selector for this name.
	CredentialsSecret = "signalbox-credentials" //nolint:gosec // a name

	// Secrets with this label are ours. The admission policy guards any other.
	managedByLabel, managerName = "app.kubernetes.io/managed-by", "signalbox"

	sharedWithIndex = "spec.allowedNamespaces"
	// checkUsersEvery is how soon users are back after Redis has restarted.
	checkUsersEvery = time.Second
	// rewriteUsersEvery undoes any change to a user that was made by hand.
	rewriteUsersEvery = 10 * time.Minute
)

var errForeignSecret = errors.New("a Secret called " + CredentialsSecret + " is there already, and is not the operator's; delete or rename it")

// credentials gives each namespace that has a breaker, or has one shared with it,
// a Secret and a Redis user. Its requests name a namespace.
//
// The Secret is the one record of the password. It stays when the last breaker
// goes, as pods that refer to it could not start without it, and the user stays
// for as long as the Secret does.
type credentials struct {
	*operator
	// live reads past the cache.
	live client.Reader
	url  *url.URL
	ca   string

	usersMu sync.Mutex
	// users has the password of each user that this process has set.
	users map[string]string
}

func (o *operator) setupCredentials(ctx context.Context, mgr ctrl.Manager, endpoint *store.Endpoint) error {
	c := &credentials{operator: o, live: mgr.GetAPIReader(), users: make(map[string]string)}
	var err error
	if c.url, err = url.Parse(strings.TrimSpace(endpoint.URL)); err != nil {
		return errors.New("the Redis URL does not parse") // err would repeat it
	}
	if c.ca, err = endpoint.TrustedCAs(); err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.CircuitBreaker{}, sharedWithIndex, sharedWith); err != nil {
		return err
	}
	concerned := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) (requests []reconcile.Request) {
		for _, namespace := range append(sharedWith(object), object.GetNamespace()) {
			requests = append(requests, namespaceRequest(namespace))
		}
		return requests
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("credentials").
		For(&corev1.Namespace{}, builder.OnlyMetadata).
		Watches(&v1alpha1.CircuitBreaker{}, concerned, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Secret{}, concerned).
		WatchesRawSource(source.Func(func(ctx context.Context, queue requestQueue) error {
			go wait.UntilWithContext(ctx, func(ctx context.Context) { c.checkUsers(ctx, queue) }, checkUsersEvery)
			return nil
		})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4, SkipNameValidation: new(true),
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](retryAfter, time.Minute),
		}).
		Complete(c)
}

// sharedWith returns the other namespaces that may open a breaker.
func sharedWith(object client.Object) []string {
	cb, ok := object.(*v1alpha1.CircuitBreaker)
	if !ok {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(cb.Spec.AllowedNamespaces), func(namespace string) bool { return namespace == cb.Namespace })
}

func namespaceRequest(namespace string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Name: namespace}}
}

// checkUsers queues each namespace whose user Redis has lost, or should not have.
func (c *credentials) checkUsers(ctx context.Context, queue requestQueue) {
	if _, problem := c.session.standing(ctx); problem != nil {
		return
	}
	found, err := c.store.Users(ctx)
	if err != nil {
		return // Reconcile reports what is wrong, and the next check tries again
	}
	add := func(namespace string) {
		if request := namespaceRequest(namespace); queue.NumRequeues(request) == 0 { // or it is backing off
			queue.Add(request)
		}
	}
	c.usersMu.Lock()
	defer c.usersMu.Unlock()
	for namespace := range c.users {
		if !found[namespace] {
			add(namespace)
		}
	}
	for namespace := range found {
		if _, known := c.users[namespace]; !known {
			add(namespace)
		}
	}
}

// Reconcile brings a namespace's Secret and user in line with the breakers.
func (c *credentials) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	namespace := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
	err := c.client.Get(ctx, req.NamespacedName, namespace)
	if apierrors.IsNotFound(err) || err == nil && namespace.DeletionTimestamp != nil {
		return c.setUser(ctx, store.User{Namespace: req.Name})
	}
	var own, shared v1alpha1.CircuitBreakerList
	err = errors.Join(err,
		c.client.List(ctx, &own, client.InNamespace(req.Name), client.Limit(1)),
		c.client.List(ctx, &shared, client.MatchingFields{sharedWithIndex: req.Name}))
	if err != nil {
		return ctrl.Result{}, err
	}
	user := store.User{Namespace: req.Name}
	for i := range shared.Items {
		user.Shared = append(user.Shared, nameOf(&shared.Items[i]))
	}
	breakers := slices.Concat(own.Items, shared.Items)

	// The Secret comes first, so that pods can start while Redis is down. And the
	// user is set even if the Secret cannot be, so that sharing can always be ended.
	user.Password, err = c.ensureSecret(ctx, req.Name, len(breakers) > 0)
	result, userErr := c.setUser(ctx, user)
	if err = errors.Join(err, userErr); err == nil {
		return result, nil
	}
	if len(breakers) > 0 {
		message := fmt.Sprintf("Workloads in namespace %s have no working credentials: %v", req.Name, err)
		c.writer.record(&breakers[0], detail, event{id: message, warning: true, reason: "NoCredentials", message: message, at: time.Now()})
	}
	return ctrl.Result{}, err
}

// ensureSecret returns the password that a namespace's Secret holds, or "" if it
// has none. With an error, that is the last password known.
func (c *credentials) ensureSecret(ctx context.Context, namespace string, needed bool) (string, error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: namespace, Name: CredentialsSecret}
	err := c.client.Get(ctx, key, &secret)
	if apierrors.IsNotFound(err) && needed {
		err = c.live.Get(ctx, key, &secret) // the cache may lack one that was just made
	}
	switch {
	case apierrors.IsNotFound(err) && !needed:
		return "", nil
	case client.IgnoreNotFound(err) != nil:
		return c.passwordOf(namespace), err
	case err == nil && secret.Labels[managedByLabel] != managerName && needed:
		return "", errForeignSecret
	case err == nil && secret.Labels[managedByLabel] != managerName:
		return "", nil
	}

	held := string(secret.Data[store.EnvPassword])
	password := held
	if password == "" {
		password = rand.Text()
	}
	data, current := c.secretData(namespace, password), true
	for name, value := range data {
		current = current && string(secret.Data[name]) == string(value)
	}
	if current && (c.ca != "" || secret.Data[store.EnvCA] == nil) {
		return password, nil
	}
	// An apply is the one way to create an object that RBAC can limit by name.
	wanted := corev1apply.Secret(CredentialsSecret, namespace).WithLabels(map[string]string{managedByLabel: managerName}).
		WithType(corev1.SecretTypeOpaque).WithData(data)
	if secret.ResourceVersion != "" {
		wanted.WithResourceVersion(secret.ResourceVersion)
	}
	if err := c.client.Apply(ctx, wanted, client.FieldOwner(managerName), client.ForceOwnership); apierrors.IsConflict(err) {
		return held, nil // the newer version is on its way
	} else if err != nil {
		return held, fmt.Errorf("writing the Secret %s: %w", CredentialsSecret, err)
	}
	return password, nil
}

// secretData returns the environment that the library reads.
func (c *credentials) secretData(namespace, password string) map[string][]byte {
	address := *c.url
	address.User = url.User(c.store.UserName(namespace))
	data := map[string][]byte{
		store.EnvURL: []byte(address.String()), store.EnvPassword: []byte(password),
		store.EnvKeyPrefix: []byte(c.store.Prefix()), "POD_NAMESPACE": []byte(namespace),
	}
	if c.ca != "" {
		data[store.EnvCA] = []byte(c.ca)
	}
	return data
}

func (c *credentials) passwordOf(namespace string) string {
	c.usersMu.Lock()
	defer c.usersMu.Unlock()
	return c.users[namespace]
}

// setUser makes Redis hold a user, or none if it has no password.
func (c *credentials) setUser(ctx context.Context, user store.User) (ctrl.Result, error) {
	// If the key prefix is another cluster's, so are the users.
	if _, problem := c.session.standing(ctx); problem != nil {
		return ctrl.Result{RequeueAfter: wait.Jitter(retryAfter, 1)}, nil
	}
	// Connections that logged in with an old password would otherwise stay.
	if old := c.passwordOf(user.Namespace); user.Password == "" || old != "" && old != user.Password {
		if err := c.store.DeleteUser(ctx, user.Namespace); err != nil {
			return ctrl.Result{}, errors.New("removing the Redis user: " + store.Describe(err))
		}
		c.usersMu.Lock()
		delete(c.users, user.Namespace)
		c.usersMu.Unlock()
	}
	if user.Password == "" {
		return ctrl.Result{}, nil
	}
	if err := c.store.SetUser(ctx, user); err != nil {
		return ctrl.Result{}, errors.New("setting the Redis user: " + store.Describe(err))
	}
	c.usersMu.Lock()
	defer c.usersMu.Unlock()
	c.users[user.Namespace] = user.Password
	return ctrl.Result{RequeueAfter: wait.Jitter(rewriteUsersEvery, 0.2)}, nil
}
