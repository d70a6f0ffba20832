package http

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var placeholder = regexp.MustCompile(`\{[\p{L}\p{N}_-]+\}`)

// An address is a URL with placeholders. Its errors quote nothing of it, since any piece may be a secret.
type address struct {
	// origin has the scheme, the user and the host, which no record can change.
	origin      *url.URL
	path, query string
}

var urlForm = regexp.MustCompile(`^((?i:https?)://[^/?]+)([^?]*)(\?.*)?$`)

func parseAddress(text string, slots []slot) (address, error) {
	pieces := urlForm.FindStringSubmatch(text)
	if pieces == nil {
		return address{}, errors.New("the URL must begin with http:// or https:// and a host")
	}
	a := address{path: pieces[2], query: pieces[3]}
	if strings.ContainsAny(pieces[1], "{}") {
		return a, errors.New("a record cannot choose the host; keep each {name} in the URL's path or query")
	}
	var err error
	a.origin, err = url.Parse(pieces[1])
	rest := placeholder.ReplaceAllString(a.path+a.query, "x")
	// An @ after the host is most likely the end of a password with a slash in it, whose start would be shown as the host.
	if _, restErr := url.Parse("http://host" + rest); err != nil || restErr != nil || a.origin.Hostname() == "" || strings.ContainsAny(pieces[1], "#") || strings.ContainsAny(rest, "@#{} ") {
		return a, errors.New("the URL is malformed; check its host and port, and percent-encode spaces and any of %@#{} in it, and / and ? in a password")
	}
	// Go would escape a path afresh if it had a character left to escape, and so undo the escapes of a value.
	a.path = needsEscape.ReplaceAllStringFunc(a.path, func(match string) string {
		if placeholder.MatchString(match) {
			return match
		}
		return url.PathEscape(match)
	})
	unfilled := placeholder.FindAllString(a.path+a.query, -1)
	for _, s := range slots {
		before := len(unfilled)
		if s.kind != paramPart {
			continue
		}
		unfilled = slices.DeleteFunc(unfilled, func(name string) bool { return name == "{"+s.name+"}" })
		if len(unfilled) == before {
			return a, fmt.Errorf("%v is given twice, or the URL lacks it", s)
		}
	}
	if len(unfilled) > 0 {
		return a, errors.New("the URL has a {name} with no parameter of that name; add one, or write the braces as %7B and %7D")
	}
	return a, nil
}

var needsEscape = regexp.MustCompile(placeholder.String() + `|[^\w/%.~!$&'()*+,;=:-]`)

func (a address) inPath(name string) bool { return strings.Contains(a.path, "{"+name+"}") }

func (a address) String() string { return a.origin.Scheme + "://" + a.origin.Host }

// fill returns the URL of a record's request, without the user.
func (a address) fill(parts map[slot]string) (_ string, err error) {
	fill := func(template string, escape func(string) string) string {
		return placeholder.ReplaceAllStringFunc(template, func(match string) string {
			s := slot{paramPart, match[1 : len(match)-1]}
			value, saved := parts[s]
			if !saved {
				err = fmt.Errorf("output was saved before the URL had %v; run the job without it, stop it cleanly, and then add it", s)
			}
			return escape(value)
		})
	}
	filled := a.String() + fill(a.path, url.PathEscape) + fill(a.query, url.QueryEscape)
	return filled, err
}
