"""Works out from a parsed project what each node reads, and which code decides its rows."""
