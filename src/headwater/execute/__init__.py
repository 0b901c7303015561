"""Plans a run, carries it out, and publishes it."""
