package auth

import (
	"crypto/x509"
	"encoding/json"
	"errors"

	"github.com/MicahParks/jwkset"
)

// A keySet holds a provider's usable keys.
type keySet map[keyUse]*trustedKey

// A keyUse is one public key, under one id, for one algorithm.
type keyUse struct{ kid, alg, der string }

// noKeys is the text of a key set that has none.
const noKeys = `{"keys":[]}`

// parseKeySet passes over the keys that cannot check a signature, such as those for encryption,
// and may so leave none. An error means that the text is something else than a key set.
func parseKeySet(text []byte) (keySet, error) {
	var members map[string]json.RawMessage
	var listed []json.RawMessage
	err := json.Unmarshal(text, &members)
	if len(members) > 0 { // some encoders leave out an empty list, but an error page has other members
		err = json.Unmarshal(members["keys"], &listed)
	}
	if err != nil || members == nil {
		return nil, errors.New(`the answer is not a JSON object with a list of "keys"`)
	}

	set := keySet{}
	for _, raw := range listed {
		set.add(raw)
	}
	return set, nil
}

func (set keySet) add(raw json.RawMessage) {
	var m jwkset.JWKMarshal
	if json.Unmarshal(raw, &m) != nil || m.USE != "" && m.USE != jwkset.UseSig {
		return
	}
	// Providers disagree on how to write certificates and thumbprints, and the key needs neither.
	bare := jwkset.JWKMarshal{KTY: m.KTY, CRV: m.CRV, X: m.X, Y: m.Y, N: m.N, E: m.E}
	jwk, err := jwkset.NewJWKFromMarshal(bare, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
	if err != nil {
		return
	}
	der, err := x509.MarshalPKIXPublicKey(jwk.Key())
	if err != nil {
		return
	}
	if m.ALG == ed25519Algorithm {
		m.ALG = jwkset.AlgEdDSA
	}
	algorithms, _ := algorithmsOf(jwk.Key()) // none for a key that is too weak
	for _, alg := range algorithms {
		if m.ALG == "" || string(m.ALG) == alg {
			set[keyUse{m.KID, alg, string(der)}] = &trustedKey{material: jwk.Key()}
		}
	}
}

// succeed takes over the keys that set shares with the one before, withdraws the rest, and reports whether there were any.
func (set keySet) succeed(before keySet) (withdrew bool) {
	for use, key := range before {
		if set[use] != nil {
			set[use] = key
		} else {
			key.withdrawn.Store(true)
			withdrew = true
		}
	}
	return withdrew
}
