"""Commands that span a whole project."""
