package consumer

// ForgetCounts clears what follows from a consumer's records, so that [Consumer.Add] and
// [Consumer.CountCopy] can count them again.
func (c *Consumer) ForgetCounts() {
	c.Unread, c.FirstExpiry, c.LastExpiring, c.DeadLetters, c.Bytes = 0, 0, 0, 0, 0
}

// CountCopy counts a copy that is stored already, whether or not it fits.
func (c *Consumer) CountCopy(size int64) {
	c.Bytes += cost(size)
}
