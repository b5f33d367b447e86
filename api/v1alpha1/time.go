package v1alpha1

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// timeForm is RFC 3339, and the ways in which date(1) departs from it. The CRD's
// rule for lock.until takes the same.
var timeForm = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:[Zz]|UTC|([+-]\d\d)(?::?(\d\d))?)$`)

// ParseTime reads a time with a zone, as lock.until holds it.
func ParseTime(s string) (time.Time, error) {
	parts := timeForm.FindStringSubmatch(s)
	if parts == nil {
		return time.Time{}, fmt.Errorf("%q is not a time with a zone, such as 2027-03-01T04:00:00Z", s)
	}
	date, minute, second, hours, minutes := parts[1], parts[2], cmp.Or(parts[3], ":00"), cmp.Or(parts[4], "+00"), cmp.Or(parts[5], "00")
	return time.Parse(time.RFC3339, date+"T"+minute+strings.Replace(second, ",", ".", 1)+hours+":"+minutes)
}
