"""Making a failing model small, and fit to share."""
