package grant

// A TokenError refuses a token whose signature is good, so that its user is known.
type TokenError struct {
	User, TokenID string
	Err           error
}

func (e *TokenError) Error() string { return e.Err.Error() }
func (e *TokenError) Unwrap() error { return e.Err }

// Blame returns err as a [TokenError] of the caller's token, or nil for nil.
func (c *Caller) Blame(err error) error {
	if err == nil {
		return nil
	}
	return &TokenError{User: c.User, TokenID: c.TokenID, Err: err}
}
