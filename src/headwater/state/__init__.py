"""The database: runs, findings, approvals, deliveries, and what each release holds."""
