"""Works out which partitions a run must build, and why. Nothing here builds or writes."""
