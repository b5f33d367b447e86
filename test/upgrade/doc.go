// Package upgrade tests an upgrade from release 0.1.0. With the build tag "upgrade" it
// builds that release from this repository's history, and runs its operator and its pods
// beside today's. Without the tag it opens a recording of what they wrote to Redis.
package upgrade
