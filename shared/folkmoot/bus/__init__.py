"""Delivery over Redis streams, and the run log. Leases, retries and timers live here alone."""
