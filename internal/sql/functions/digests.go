package functions

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

var digestFunctions = []plan.Function{
	declare("MD5(data)", gives(Text), "The hash, in hexadecimal digits", digest(md5.New)),
	declare("SHA1(data)", gives(Text), "Likewise", digest(sha1.New)),
	declare("SHA256(data)", gives(Text), "Likewise", digest(sha256.New)),
	declare("SHA512(data)", gives(Text), "Likewise", digest(sha512.New)),
	declare("HEX(value)", gives(Text), "A whole number, or the bytes of a text, in hexadecimal digits", func(a plan.Args) (rows.Value, error) {
		if n, isWhole := a[0].AsInt(); isWhole {
			return rows.OfText(fmt.Sprintf("%X", uint64(n))), nil
		} else if a[0].Kind() != rows.Text && a[0].Kind() != rows.Bytes {
			return null, fmt.Errorf("HEX() is given %s, but needs text or a whole number", a[0].Describe())
		}
		return rows.OfText(strings.ToUpper(hex.EncodeToString([]byte(a[0].Text())))), nil
	}),
	declare("TO_BASE64(data)", gives(Text), "In Base64", onText(func(data string, _ plan.Args) string { return base64.StdEncoding.EncodeToString([]byte(data)) })),
	declare("FROM_BASE64(text)", gives(Text), "The text that it stands for", func(a plan.Args) (rows.Value, error) {
		data, err := base64.StdEncoding.DecodeString(a[0].Text())
		if err != nil || !utf8.Valid(data) {
			return null, fmt.Errorf("%s is not the Base64 of any text", a[0].Describe())
		}
		return rows.OfText(string(data)), nil
	}),
}

func digest(start func() hash.Hash) body {
	return onText(func(data string, _ plan.Args) string {
		h := start()
		h.Write([]byte(data))
		return hex.EncodeToString(h.Sum(nil))
	})
}
