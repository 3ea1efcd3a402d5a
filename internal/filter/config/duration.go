package config

import (
	"strconv"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
)

// Lifetime returns a leaf's duration, and its renewBefore or 0. path is the
// leaf's place in the Config.
func Lifetime(path string, c Certificate) (duration, renewBefore time.Duration, err error) {
	duration = cmapi.DefaultCertificateDuration
	if c.Duration != "" {
		if duration, err = parseDuration(path+".duration", c.Duration); err != nil {
			return 0, 0, err
		}
	}
	if c.RenewBefore != "" {
		renewBefore, err = parseDuration(path+".renewBefore", c.RenewBefore)
	}
	return duration, renewBefore, err
}

// parseDuration reads Go's syntax, which may follow a number of days.
func parseDuration(path, text string) (time.Duration, error) {
	spelled := text
	if number, rest, found := strings.Cut(text, "d"); found {
		if days, err := strconv.ParseFloat(number, 64); err == nil {
			spelled = strconv.FormatFloat(24*days, 'f', -1, 64) + "h" + rest
		}
	}
	duration, err := time.ParseDuration(spelled)
	if err != nil {
		return 0, invalid(path, "%q is not a duration; write days, hours or minutes, such as 90d, 2160h or 1h30m", text)
	}
	return duration, nil
}

// FormatDuration writes a duration that cert-manager reads, without trailing zero units.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
