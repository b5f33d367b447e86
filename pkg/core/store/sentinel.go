package store

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// askSentinelsEvery bounds how long a primary that was replaced, but still
	// answers, goes on being used.
	askSentinelsEvery = 2 * time.Second
	// maxSentinels bounds those that are learned from other sentinels.
	maxSentinels = 32
)

// sentinelClient is a client of whichever server the sentinels name as primary.
// go-redis has one, but it writes to standard error at each attempt that fails.
type sentinelClient struct {
	*redis.Client
	group  string
	dialer dialer
	// login is the options of a sentinel's client, but for its address.
	login redis.Options

	ctx      context.Context
	cancel   context.CancelFunc
	watching sync.WaitGroup

	mu sync.Mutex
	// sentinels has the one to ask first at the front.
	sentinels []*redis.Client
	primary   string
	// reign ends when the primary is replaced, which closes the connections to it.
	reign    context.Context
	endReign context.CancelFunc
}

// noPrimaryError is the last sentinel's failure, when none named a primary.
type noPrimaryError struct{ cause error }

func (e noPrimaryError) Error() string { return "no sentinel names the primary: " + Describe(e.cause) }

func newSentinelClient(servers *redis.Options, d dialer, group string, addresses []string, user, password string) *sentinelClient {
	c := &sentinelClient{group: group, dialer: d, endReign: func() {}, login: redis.Options{
		Username: user, Password: password, Dialer: quiet(d.dial), PoolSize: 1, MaxRetries: -1,
	}}
	tune(&c.login)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for _, address := range addresses {
		c.addSentinel(address)
	}
	servers.Dialer = quiet(c.dialPrimary)
	c.Client = redis.NewClient(servers)
	c.watching.Go(c.watch)
	return c
}

func (c *sentinelClient) addSentinel(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := slices.ContainsFunc(c.sentinels, func(s *redis.Client) bool { return s.Options().Addr == address })
	if !known && len(c.sentinels) < maxSentinels {
		options := c.login
		options.Addr = address
		c.sentinels = append(c.sentinels, redis.NewClient(&options))
	}
}

func (c *sentinelClient) dialPrimary(ctx context.Context, _ string) (*conn, error) {
	primary, reign, err := c.ask(ctx)
	if err != nil {
		return nil, err
	}
	made, err := c.dialer.dial(ctx, primary)
	if err == nil {
		made.release = context.AfterFunc(reign, func() { _ = made.socket.Close() })
	}
	return made, err
}

// ask returns the primary's address, from the first sentinel that gives it.
func (c *sentinelClient) ask(ctx context.Context) (primary string, reign context.Context, err error) {
	c.mu.Lock()
	sentinels := slices.Clone(c.sentinels)
	c.mu.Unlock()
	for _, sentinel := range sentinels {
		brief, cancel := context.WithTimeout(ctx, Timeout/2)
		reply, failure := sentinel.Do(brief, "SENTINEL", "get-master-addr-by-name", c.group).StringSlice()
		cancel()
		if failure == nil && len(reply) == 2 {
			primary = net.JoinHostPort(reply[0], reply[1])
			return primary, c.follow(primary), nil
		}
		if err = failure; err == nil || errors.Is(err, redis.Nil) {
			err = errors.New("it knows no group of that master_name")
		}
		if ctx.Err() != nil {
			break
		}
		c.mu.Lock()
		c.sentinels = append(slices.DeleteFunc(c.sentinels, func(s *redis.Client) bool { return s == sentinel }), sentinel)
		c.mu.Unlock()
	}
	return "", nil, noPrimaryError{err}
}

func (c *sentinelClient) follow(primary string) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if primary != c.primary {
		c.endReign()
		c.primary = primary
		c.reign, c.endReign = context.WithCancel(c.ctx)
	}
	return c.reign
}

// watch notices a failover, and learns of the sentinels that the URL leaves out.
func (c *sentinelClient) watch() {
	var learnedUnder string
	for tick := time.Tick(askSentinelsEvery); ; {
		if primary, _, err := c.ask(c.ctx); err == nil && primary != learnedUnder {
			learnedUnder = primary
			c.learnSentinels()
		}
		select {
		case <-tick:
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *sentinelClient) learnSentinels() {
	c.mu.Lock()
	sentinel := c.sentinels[0]
	c.mu.Unlock()
	others := redis.NewMapStringStringSliceCmd(c.ctx, "SENTINEL", "sentinels", c.group)
	_ = sentinel.Process(c.ctx, others) // the listed ones will do
	for _, other := range others.Val() {
		c.addSentinel(net.JoinHostPort(other["ip"], other["port"]))
	}
}

// Close closes the connections to the primary and to the sentinels.
func (c *sentinelClient) Close() error {
	err := c.Client.Close()
	c.cancel()
	closeSentinels := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, sentinel := range c.sentinels {
			_ = sentinel.Close() // it fails only when it is closed already
		}
	}
	closeSentinels() // which ends a request under way
	c.watching.Wait()
	closeSentinels() // and any that was learned meanwhile
	return err
}
