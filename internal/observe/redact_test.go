package observe

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`dial postgres://app:p@ss@db:5432/shop failed`:        `dial postgres://***@db:5432/shop failed`,
		`Get "https://api.example/v1?sig=abc&x=1": EOF`:       `Get "https://api.example/v1?***": EOF`,
		`open app:hunter2@tcp(db:3306)/shop`:                  `open ***@tcp(db:3306)/shop`,
		`host=db password=hunter2 user=app`:                   `host=db password=*** user=app`,
		`Authorization: Bearer eyJhbGciOi.J9`:                 `Authorization: Bearer ***`,
		`bad body {"api_key": "a b", "n": 1}`:                 `bad body {"api_key": ***, "n": 1}`,
		`bad body "{\"access_token\":\"a b\",\"n\":1}"`:       `bad body "{\"access_token\":***,\"n\":1}"`,
		`denied for access key "AK1": check the secret key`:   `denied for access key ***: check the secret key`,
		`redis://cache:6379/0: invalid token: near "@" sign`:  `redis://cache:6379/0: invalid token: near "@" sign`,
		`dial postgres://app:a/b+c@db/shop failed`:            `dial postgres://***@db/shop failed`,
		`bad login {User:app Password:hunter2 Token:abc N:1}`: `bad login {User:app Password:*** Token:*** N:1}`,
		`sent X-Api-Key: abc and X-Auth-Token: def`:           `sent X-Api-Key: *** and X-Auth-Token: ***`,
		`bad body {'password': 'a b', 'n': 1}`:                `bad body {'password': ***, 'n': 1}`,
		`bad body {"secret":"a\"b","n":1}`:                    `bad body {"secret":***,"n":1}`,
		`bad body "{\"secret\":\"a\\\"b\",\"n\":1}"`:          `bad body "{\"secret\":***,\"n\":1}"`,
		`bad body {"secret":"a b`:                             `bad body {"secret":***`,
		`password = hunter2`:                                  `password = ***`,
		`denied (using password: NO)`:                         `denied (using password NO)`,
		"x" + strings.Repeat("好", 1000):                       "x" + strings.Repeat("好", 666) + "…",
	} {
		if got := Redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheCutInALargeErrorShowsNoSecret(t *testing.T) {
	for _, secret := range []string{"redis://:hunter2@cache", `{"password":"a hunter2 b"}`} {
		for kept := range len(secret) {
			// Hiding the token brings the place of the cut into view.
			before := "token=" + strings.Repeat("x", maxSearched-kept-len("token= ")) + " "
			got := Redact(before + secret + strings.Repeat(" and more", 1<<16))
			if strings.Contains(got, "hunt") || strings.Contains(got, "more") || !strings.HasPrefix(got, "token=***") || !strings.HasSuffix(got, "…") {
				t.Errorf("with %d bytes of %s before the cut: got %.100s", kept, secret, got)
			}
		}
	}
}
