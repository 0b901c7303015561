"""Feature views: point-in-time joins and training sets, online serving, and drift monitoring."""
