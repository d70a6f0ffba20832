package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificates are a new authority and two certificates that it signed, valid for a day.
type Certificates struct {
	Authority []byte // PEM
	// Server is valid for localhost, 127.0.0.1 and ::1.
	Server, Client KeyPair
}

// KeyPair is a certificate and its key, as PEM.
type KeyPair struct {
	Certificate, Key []byte

	parsed tls.Certificate
}

// NewCertificates makes a fresh set. It needs no RocketMQ.
func NewCertificates() (*Certificates, error) {
	authority, err := issue("authority", nil)
	if err != nil {
		return nil, err
	}
	c := &Certificates{Authority: authority.Certificate}
	if c.Server, err = issue("server", &authority.parsed); err != nil {
		return nil, err
	}
	if c.Client, err = issue("client", &authority.parsed); err != nil {
		return nil, err
	}
	return c, nil
}

// ClientTLS trusts only the authority, and presents the client's certificate.
func (c *Certificates) ClientTLS() *tls.Config {
	return &tls.Config{RootCAs: c.pool(), Certificates: []tls.Certificate{c.Client.parsed}}
}

// ServerTLS presents the server's certificate. Set its ClientAuth to demand one from clients.
func (c *Certificates) ServerTLS() *tls.Config {
	return &tls.Config{ClientCAs: c.pool(), Certificates: []tls.Certificate{c.Server.parsed}}
}

func (c *Certificates) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(c.Authority)
	return pool
}

// issue makes a certificate signed by issuer, or an authority if that is nil.
func issue(name string, issuer *tls.Certificate) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Sluice lab " + name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	if issuer == nil {
		template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return KeyPair{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return KeyPair{}, err
	}
	pair := KeyPair{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	pair.parsed, err = tls.X509KeyPair(pair.Certificate, pair.Key)
	return pair, err
}
