"""Holds back what hooks and `external` models write outside dbt's database until the release."""
