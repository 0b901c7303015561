"""Online serving: a key-value store of feature values that follows the releases, and its readers."""
