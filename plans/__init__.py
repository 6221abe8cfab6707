"""What is sold. Nothing here knows a tenant."""
