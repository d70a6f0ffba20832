package file

import "go.etcd.io/bbolt"

// SealAsLayout2 marks the file as a later release would.
func SealAsLayout2(tx *bbolt.Tx) error {
	return putValue(tx, []byte(sealKey), wrap([]byte(sealKey), []byte{0, 0, 0, 0, 0, 0, 0, 2}, []byte("more")))
}
