"""What a project declares: settings, contracts, tables and their graph."""
