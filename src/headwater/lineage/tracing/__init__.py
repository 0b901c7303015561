"""Works out column lineage from SQL, with an algebra that other kinds of plan can share."""
