package reads

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

const minToken = 16

// CheckToken refuses one that could be guessed, or that a header cannot carry.
func CheckToken(token string) error {
	if len(token) < minToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("the token for reads must have at least %d characters of ASCII, and no spaces; openssl rand -hex 16 makes one", minToken)
	}
	return nil
}

// CheckAddress takes none too. The store shows it to every worker, so it may hold no password.
func CheckAddress(address string) error {
	u, err := url.Parse(address)
	if address != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "") {
		return errors.New("the address for reads must be a URL such as http://10.0.0.5:9464, with no password or query")
	}
	return nil
}
