"""What is owed: statements, closing and exports."""
