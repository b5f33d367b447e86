// Package core holds the packages that the library and the operator share. They
// are not under internal only because the operator is in another module. They are
// no part of the library's API, and change in any release.
package core
