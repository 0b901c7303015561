"""Feature values for serving: a store that follows the releases, and its readers."""
