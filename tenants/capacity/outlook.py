"""Released names. The code is in pool_capacity.py."""

from tenants.capacity import pool_capacity

Outlook = pool_capacity.CapacityReport
Saleable = pool_capacity.Saleable
outlook = pool_capacity.capacity_report
signal_history = pool_capacity.signal_history
