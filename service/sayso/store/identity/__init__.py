"""Keys, people and their sign-ins."""
