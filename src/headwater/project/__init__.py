"""What a project declares (settings, contracts, tables and their graph), and the days and errors that all layers use."""
