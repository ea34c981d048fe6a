"""What any program needs: errors, the console, safe writing, locks and settings."""
