"""What every page and route shares: parsing, sign-in and the shape of an error."""
