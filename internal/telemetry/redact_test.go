package telemetry

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`dial postgres://app:p@ss@db:5432/shop failed`:       `dial postgres://***@db:5432/shop failed`,
		`Get "https://api.example/v1?sig=abc&x=1": EOF`:      `Get "https://api.example/v1?***": EOF`,
		`open app:hunter2@tcp(db:3306)/shop`:                 `open ***@tcp(db:3306)/shop`,
		`host=db password=hunter2 user=app`:                  `host=db password=*** user=app`,
		`Authorization: Bearer eyJhbGciOi.J9`:                `Authorization: Bearer ***`,
		`bad body {"api_key": "a b", "n": 1}`:                `bad body {"api_key": ***, "n": 1}`,
		`bad body "{\"access_token\":\"a b\",\"n\":1}"`:      `bad body "{\"access_token\":***,\"n\":1}"`,
		`denied for access key "AK1": check the secret key`:  `denied for access key ***: check the secret key`,
		`redis://cache:6379/0: invalid token: near "@" sign`: `redis://cache:6379/0: invalid token: near "@" sign`,
		"x" + strings.Repeat("好", 1000):                      "x" + strings.Repeat("好", 666) + "…",
	} {
		if got := Redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
