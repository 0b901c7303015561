"""The learned checks. Each yields the signs that it sees in a day, set beside its history."""
