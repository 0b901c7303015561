"""Help with writing a project: new files, checks without a run, and contracts in other forms."""
