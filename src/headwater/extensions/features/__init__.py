"""Feature views: training sets, online values, and the watch over models."""
